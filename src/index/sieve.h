/* Finds, from a sketch alone, every row that may be among a query's best. */
#pragma once

#include "index/bounds.h"
#include "index/heads.h"

typedef struct {
    /* For each query, the highest cost that is still of interest. offer may lower it. */
    const float *worst;
    /* Gets each selected row whose floor is not above that; both ends may be NaN. False stops it.
     */
    bool (*offer)(void *context, size_t query, size_t row, mt_cost_range range);
    void *context;
} mt_sieve_sink;

/* One thread's, for queries that have heads. */
typedef struct {
    uint8_t *panel;
    mt_head_choice choice;
} mt_sieve_room;

/* Takes at most MT_QUERY_BLOCK queries. False if the sink stopped it. */
bool mt_sieve(const mt_queries *queries, const mt_heads *heads, mt_sieve_room *room,
              mt_sketch sketch, size_t rows, const uint64_t *selected, const mt_sieve_sink *sink);
