/* Finds, from a sketch alone, every row that may be among a query's best. */
#pragma once

#include "index/bounds.h"

typedef struct {
    /* For each query, the highest cost that is still of interest. offer may lower it. */
    const float *worst;
    /* Gets each selected row whose floor is not above that; both ends may be NaN. False stops it.
     */
    bool (*offer)(void *context, size_t query, size_t row, mt_cost_range range);
    void *context;
} mt_sieve_sink;

/* With so many queries, a first sieve through panels pays for laying them out. */
enum { MT_FEWEST_NARROW_QUERIES = 4 };

/* For those; else it has no codes. A failure shows in the arena. */
mt_narrow mt_sieve_prepare(const mt_queries *queries, mt_arena *arena);

/* Takes at most MT_QUERY_BLOCK queries, and room for a panel if they have narrow codes. False if
 * the sink stopped it. */
bool mt_sieve(const mt_queries *queries, mt_narrow narrow, uint8_t *panel, mt_sketch sketch,
              size_t rows, const uint64_t *selected, const mt_sieve_sink *sink);
