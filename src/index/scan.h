/* Exact search over one block of vectors. */
#pragma once

#include "index/queries.h"

typedef struct {
    /* For each query, the highest cost that is still of interest. offer may lower it. */
    const float *worst;
    /* Gets each selected row whose cost is at most that. False when memory runs out. */
    bool (*offer)(void *context, size_t query, size_t row, float cost);
    void *context;
} mt_scan_sink;

/* Null vectors never match, nor does a NaN cost. */
mt_code mt_scan(const mt_queries *queries, const mt_column *vectors, const uint64_t *selected,
                const mt_scan_sink *sink, mt_err *err);
