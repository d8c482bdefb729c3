/* Keeps the best rows, one for each key. Rows order by cost, then by key; among a key's copies
 * the lowest cost wins, then the newest. A query gives every row the same cost. */
#pragma once

#include "base/buffer.h"
#include "model/key.h"

typedef struct {
    mt_key key;
    uint64_t time;
    uint32_t segment, row; /* The segment by its place in the version. */
    float cost;
} mt_hit;

/* The newest first. */
int mt_hit_compare_ages(const mt_hit *x, const mt_hit *y);

/* Starts as {.limit = n}, with n at least 1. */
typedef struct {
    size_t limit;
    bool keeps_copies; /* Then one for each row. */
    mt_buffer hits;
    bool full; /* Then nothing after `last` can be among the best. */
    mt_hit last;
} mt_collector;

/* False when memory runs out. */
bool mt_collector_add(mt_collector *collector, const mt_hit *hit);

/* Moves another collector's hits in, and frees it. */
bool mt_collector_merge(mt_collector *collector, mt_collector *other);

/* Sorts, and gives at most `limit` hits, which last until the next call. */
const mt_hit *mt_collector_settle(mt_collector *collector, size_t *count);
void mt_collector_free(mt_collector *collector);
