/* Milvus's options for reads, which come as keys and values. One that mtable lacks is an error. */
#pragma once

#include "base/arena.h"
#include "mtable/mtable.h"

/* Each leaves alone what the options do not name. */
mt_code mt_query_params(mt_pairs params, mt_arena *arena, mt_read *read, mt_query_request *request,
                        mt_err *err);
mt_code mt_search_params(mt_pairs params, mt_arena *arena, mt_read *read,
                         mt_search_request *request, mt_err *err);

/* For a hybrid search as a whole. */
mt_code mt_rank_params(mt_pairs params, mt_arena *arena, mt_read *read, mt_search_request *request,
                       mt_err *err);

/* Milvus's rules, which keep a client from asking for every row by mistake. */
mt_code mt_query_check_limit(const mt_read *read, const mt_query_request *request, mt_err *err);
