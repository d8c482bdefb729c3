/* Finds the rows of an inverted file that are likely to be a query's best. */
#pragma once

#include "base/buffer.h"
#include "index/ivf/heap.h"
#include "index/ivf/lists.h"

typedef struct {
    const mt_quantiser *quantiser;
    const mt_lists *lists;
    const int8_t *const *centroid_codes;
    const float *centroid_squares, *centroid_scales;
    const mt_sketch *sketches; /* Of each member that has selected rows. */
    const uint64_t *selected;
    const uint32_t *counts; /* Of them in each list. */
    size_t limit;
    size_t budget; /* The selected rows to look at, at least. */
    float caution; /* The standard errors by which an estimate may be off. */
} mt_ivf;

typedef struct {
    uint32_t row; /* As the lists number it. */
    float floor;  /* As far as the estimates can be trusted. */
} mt_lead;

/* One thread's working memory. Starts as {0}. */
typedef struct {
    mt_arena arena;
    mt_buffer leads;
    mt_heap heap;
    float *vector, *point, *entries, *distances;
    int16_t *wide;
    int32_t *products;
    uint8_t *tables;
    uint16_t *order;
    /* Of the last query: a lead's floor is this times its cost, and the floors of the best are
     * below. */
    float cost_factor, best_below;
} mt_ivf_scratch;

/* Leaves in scratch->leads those whose codes allow them to be among the best. False when memory
 * runs out. */
bool mt_ivf_scan(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                 mt_ivf_scratch *scratch);

/* Keeps those of them that the sketches allow too, with their floors as costs. Gives the likely
 * ceiling on the costs of the best. */
float mt_ivf_refine(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                    mt_ivf_scratch *scratch);
void mt_ivf_scratch_free(mt_ivf_scratch *scratch);
