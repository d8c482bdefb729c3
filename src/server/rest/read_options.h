/* Turns the keys of a body into the options that gRPC's reads have, for server/read_params.h.
 * Failures stick in the body. */
#pragma once

#include "server/rest/routes.h"

#define MT_READ_KEYS "partitionNames outputFields consistencyLevel"

enum { MT_DEFAULT_LIMIT = 100 };

/* From the call's collection, the keys above and the filter. */
mt_read mt_rest_read(const mt_rest_call *call);

/* From offset, timezone, orderByFields, groupByFields and the keys of a grouping. A limit other
 * than 0 goes under `limit_key`. */
mt_pairs mt_body_read_options(mt_body object, const char *limit_key, int64_t limit);

/* Adds what the object has under `key`, where Milvus lets options and an index's parameters stand
 * side by side or under "params". */
void mt_body_add_search_params(mt_body object, const char *key, mt_pairs *options);
