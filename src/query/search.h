/* Nearest neighbours among the rows of a selection. */
#pragma once

#include "index/queries.h"
#include "query/hits.h"
#include "query/selection.h"

typedef struct {
    mt_selection selection;
    mt_queries queries;
    float min_cost, max_cost; /* Both inclusive. */
    bool keeps_copies;        /* Of a key, and not only the best. */
} mt_probe;

/* Appends each query's best hits, best first. The limit is at least 1. */
mt_code mt_probe_nearest(const mt_probe *probe, size_t limit, mt_hits *out, mt_err *err);
