/* What an inverted file has learnt about its vectors: how to turn one into a point, and the
 * centroids of the points. It is one block of bytes, so that it can be cached.
 *
 * A point is the vector less the mean, within the subspace if there is one, and rotated at random
 * so that its coordinates are alike. Under COSINE the vector is normalised first.
 *
 * Every metric is then estimated as a squared distance: for a product, -2 q.x is |q - x|^2 less the
 * two squared norms. */
#pragma once

#include "index/ivf/order.h"
#include "index/metric.h"
#include "index/sketch.h"

enum { MT_MOST_LISTS = 1 << MT_LIST_BITS, MT_ROTATION_ROUNDS = 4 };

typedef struct {
    uint32_t dim, metric;
    uint32_t rank;  /* Of the subspace; 0 for none. */
    uint32_t width; /* The coordinates of a point: whole runs. */
    uint32_t bits;  /* In a coordinate's code: 1, 2 or 4. */
    uint32_t list_count;
    float typical_norm;
    float outside;        /* The mean squared norm of what lies outside the subspace. */
    uint64_t trained_for; /* Rows. */
} mt_quantiser_shape;

typedef struct {
    mt_quantiser_shape *shape;
    float *mean, *basis, *signs;
    uint32_t *shuffles;
    float *lifts;        /* Each list's mean squared norm, for a product; else zeros. */
    mt_sketch centroids; /* They are exactly what their codes say. */
} mt_quantiser;

size_t mt_quantiser_size(const mt_quantiser_shape *shape);

/* `bytes` starts with the shape. */
mt_quantiser mt_quantiser_over(uint8_t *bytes);

/* Draws the rotation. */
void mt_quantiser_shuffle(const mt_quantiser *quantiser);

/* What a point leaves out. */
typedef struct {
    float outside; /* A squared norm. */
    float
        squared_norm; /* The vector's, for a product; else 0. NaN if it is too large to estimate. */
} mt_remainder;

/* Overwrites the vectors. `spare` has room for one point. */
void mt_quantiser_project(const mt_quantiser *quantiser, float *vectors, size_t count,
                          float *points, mt_remainder *remainders, float *spare);

static inline size_t mt_quantiser_code_size(const mt_quantiser_shape *shape)
{
    return shape->width * shape->bits / 8;
}

/* A code stands for (code - middle) * step, in standard deviations. */
typedef struct {
    float step, middle;
    float noise; /* The standard error that it causes in a product; see search.c. */
} mt_levels;

mt_levels mt_quantiser_levels(const mt_quantiser_shape *shape);
