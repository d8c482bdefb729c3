/* The rows and hits of call->result as JSON objects. */
#pragma once

#include "server/rest/routes.h"

/* One row of a batch, as an item of a list. A hit also has its key and its distance. */
mt_code mt_reply_row(mt_rest_call *call, const mt_batch *batch, size_t row, mt_err *err);

/* All of them as the reply's data, read a batch at a time. */
mt_code mt_reply_rows(mt_rest_call *call, mt_err *err);
