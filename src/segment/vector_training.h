/* Finds the quantiser for an index: the one that its segments were last encoded with, or a new one.
 */
#pragma once

#include "segment/vector_index.h"

typedef struct {
    const mt_segment *segment;
    mt_pinned *sketch;
    mt_lineage column;
} mt_member;

typedef struct {
    const mt_field *field;
    mt_metric metric;
    mt_member *items;
    size_t count;
    uint64_t rows;
} mt_members;

/* A quantiser serves until the rows have grown or shrunk fourfold. */
static inline bool mt_quantiser_serves(const mt_quantiser_shape *shape, const mt_members *members)
{
    return shape->metric == members->metric && members->rows <= 4 * shape->trained_for &&
           shape->trained_for <= 4 * members->rows;
}

/* From the cache. False if none there serves. */
bool mt_quantiser_recall(mt_cache *cache, const mt_members *members, mt_blob *out);

/* Uses about `memory` bytes. */
mt_code mt_quantiser_train(mt_pool *pool, const mt_members *members, size_t memory,
                           mt_progress *progress, mt_blob *out, mt_err *err);

/* Lets each member lead to it in the cache. Gives its lineage. */
mt_lineage mt_quantiser_remember(mt_cache *cache, const mt_members *members, mt_blob learnt);
