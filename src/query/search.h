/* Exact nearest neighbours among the rows of a selection. */
#pragma once

#include "index/queries.h"
#include "query/selection.h"

typedef struct {
    size_t offset, limit;     /* The limit is at least 1. */
    float min_cost, max_cost; /* Both inclusive. */
} mt_search_bounds;

/* Appends each query's hits in turn to `hits`, best first, and sets its entry of hit_counts. */
mt_code mt_search_exact(const mt_selection *selection, const mt_queries *queries,
                        mt_search_bounds bounds, mt_buffer *hits, size_t *hit_counts, mt_err *err);
