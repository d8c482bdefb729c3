/* The key-value options of Milvus's search and query calls. An option that would change the answer
 * and that mtable lacks is an error, never ignored. */
#pragma once

#include "base/arena.h"
#include "mtable/mtable.h"

mt_code mt_query_params(mt_pairs params, mt_read *read, size_t *offset, size_t *limit, mt_err *err);
mt_code mt_search_params(mt_pairs params, mt_arena *arena, mt_read *read,
                         mt_search_request *request, mt_err *err);
