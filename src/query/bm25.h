/* BM25's statistics. As in Milvus they are of all stored rows, whatever is deleted or filtered out.
 */
#pragma once

#include "index/queries.h"
#include "segment/version.h"

/* Turns the queries' counts of terms into weights, and sets queries->bm25. */
mt_code mt_bm25_weigh(const mt_version *version, mt_bm25_params params, mt_arena *arena,
                      mt_queries *queries, mt_err *err);
