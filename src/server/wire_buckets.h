/* Search aggregation, in and out. */
#pragma once

#include "server/call.h"

/* Gives NULL for no message. */
mt_code mt_bucketing_from_wire(mt_call *call, const Wire__Bucketing *wire, const mt_bucketing **out,
                               mt_err *err);

/* The batch is the whole result. */
mt_code mt_buckets_to_wire(mt_call *call, const mt_bucketing *request, const mt_result_info *info,
                           const mt_batch *batch, Wire__Hits *out, mt_err *err);
