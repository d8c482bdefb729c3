/* Finds a query's best rows in an inverted index, with the costs that a scan gives them. */
#pragma once

#include "index/scan.h"
#include "index/sparse.h"

/* Offers each selected row whose cost may be of interest. */
mt_code mt_sparse_search(const mt_sparse_index *index, const mt_queries *queries, size_t query,
                         const uint64_t *selected, const mt_scan_sink *sink, mt_err *err);

/* Merges what one of a query's terms gives the selected rows into `best`, which descends. */
void mt_sparse_sample(const mt_sparse_index *index, const mt_queries *queries, mt_sparse_entry term,
                      const uint64_t *selected, float *best, size_t count);
