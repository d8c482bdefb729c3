/* A search aggregation, from the body and into the reply. */
#pragma once

#include "server/rest/routes.h"

/* NULL if it is absent. */
const mt_bucketing *mt_body_bucketing(mt_body body);

/* The buckets of call->result as the reply's data. */
mt_code mt_reply_buckets(mt_rest_call *call, const mt_bucketing *request, mt_err *err);
