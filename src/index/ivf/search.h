/* Finds the rows of an inverted file that are likely to be a query's best. */
#pragma once

#include "base/buffer.h"
#include "index/ivf/heap.h"
#include "index/ivf/lists.h"

typedef struct {
    const mt_quantiser *quantiser;
    const mt_lists *lists;
    const mt_assigner *centroids;
    const float *list_terms;   /* Of each centroid's cost: its squared norm, less its lift. */
    const mt_sketch *sketches; /* Of each member that has selected rows. */
    mt_list_rows selected;
    size_t limit;
    size_t budget; /* The selected rows to look at, at least. */
    float caution; /* The standard errors by which an estimate may be off. */
} mt_ivf;

typedef struct {
    uint32_t row;         /* Its slot, and after refining its row, as the lists number it. */
    float floor, ceiling; /* As far as the estimates can be trusted. */
    uint32_t seen;        /* The rows that came before its list. */
} mt_lead;

/* One thread's working memory. Starts as {0}, with `most_placed` set. */
typedef struct {
    size_t most_placed, placed;
    mt_arena arena;
    mt_buffer leads, visits;
    mt_heap heap;
    float *vectors, *points, *entries, *costs;
    mt_remainder *remainders;
    mt_narrow narrow;
    int16_t *wide;
    int32_t *products, *keys;
    uint8_t *tables;
    /* Of the last query: a lead's floor is this times its cost, and the floors of the best are
     * below. */
    float cost_factor, best_below;
} mt_ivf_scratch;

/* Makes the queries' points and multiplies them with the centroids, which is faster for several at
 * once. False when memory runs out. */
bool mt_ivf_place(const mt_ivf *ivf, const mt_queries *queries, mt_ivf_scratch *scratch);

/* For one of those, leaves in scratch->leads the rows whose codes allow them to be among the best.
 * False when memory runs out. */
bool mt_ivf_scan(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                 mt_ivf_scratch *scratch);

/* Keeps those of them that the sketches allow too, with their floors as costs. Gives the likely
 * ceiling on the costs of the best. */
float mt_ivf_refine(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                    mt_ivf_scratch *scratch);
void mt_ivf_scratch_free(mt_ivf_scratch *scratch);
