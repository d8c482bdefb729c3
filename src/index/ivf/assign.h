/* Finds the nearest centroid of each of many points. */
#pragma once

#include "index/bounds.h"
#include "index/ivf/quantiser.h"

/* The centroids, which fill whole panels. */
typedef struct {
    size_t width, count;
    uint8_t *panels;
    float *squares, *scales;
} mt_assigner;

/* A failure shows in the arena. */
mt_assigner mt_assigner_new(const mt_quantiser_shape *shape, mt_arena *arena);
void mt_assigner_set(const mt_assigner *assigner, mt_sketch centroids);

/* A point that is too large or too small to round gets a scale of 0. */
void mt_points_narrow(const float *points, size_t count, size_t width, const mt_narrow *out);

/* `out` has room for the product of each point with each centroid. */
void mt_assigner_multiply(const mt_assigner *assigner, mt_narrow points, size_t count,
                          int32_t *out);

/* From those, sets each centroid's cost for one point: its term, less twice the product. Gives the
 * least. */
float mt_assigner_costs(const mt_assigner *assigner, mt_narrow points, size_t count,
                        const int32_t *products, size_t point, const float *terms, float *out);

/* For at most MT_QUERY_BLOCK points. */
void mt_assign(const mt_assigner *assigner, mt_narrow points, size_t count, uint16_t *out);
