/* Milvus's boost rankers: weights for the hits that pass a filter. */
#pragma once

#include "query/search.h"

typedef struct {
    const mt_filter *filter; /* NULL for every hit. */
    float weight;
    bool random;                /* The weight is scaled by a draw from 0 to 1, */
    uint64_t seed;              /* which depends on this */
    const mt_field *drawn_from; /* and on the hit's value of this field. */
} mt_boost;

typedef struct {
    mt_boost *items;
    size_t count;
    bool weights_add; /* Rather than multiply: with each other, */
    bool score_adds;  /* and then with the score. */
} mt_boosts;

/* As mt_probe_nearest, by the boosted scores. As in Milvus, the hits that are boosted are each
 * segment's best, up to the limit. */
mt_code mt_probe_boosted(const mt_probe *probe, const mt_boosts *boosts, size_t limit, mt_hits *out,
                         mt_err *err);
