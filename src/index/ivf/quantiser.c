#include "index/ivf/quantiser.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/vectorised.h"
#include "index/ivf/subspace.h"

enum { SHAPE_SIZE = 64, PARTS = 8 };

static size_t float_count(const mt_quantiser_shape *shape)
{
    return mt_code_size(shape->dim) + (size_t)shape->rank * shape->dim +
           2 * MT_ROTATION_ROUNDS * shape->width + shape->list_count;
}

size_t mt_quantiser_size(const mt_quantiser_shape *shape)
{
    return SHAPE_SIZE + float_count(shape) * sizeof(float) +
           shape->list_count * mt_sketch_row_size(shape->width);
}

mt_quantiser mt_quantiser_over(uint8_t *bytes)
{
    mt_quantiser q = {(mt_quantiser_shape *)bytes, .mean = (float *)(bytes + SHAPE_SIZE)};
    size_t rotation = MT_ROTATION_ROUNDS * q.shape->width;
    q.basis = q.mean + mt_code_size(q.shape->dim);
    q.signs = q.basis + (size_t)q.shape->rank * q.shape->dim;
    q.shuffles = (uint32_t *)(q.signs + rotation);
    q.lifts = q.signs + 2 * rotation;
    q.centroids = (mt_sketch){(uint8_t *)(q.mean + float_count(q.shape)), q.shape->width};
    return q;
}

void mt_quantiser_shuffle(const mt_quantiser *quantiser)
{
    uint64_t random = 0;
    size_t width = quantiser->shape->width;
    for (size_t round = 0; round < MT_ROTATION_ROUNDS; round++) {
        uint32_t *order = quantiser->shuffles + round * width;
        for (uint32_t i = 0; i < width; i++) {
            size_t other = mt_random_next(&random) % (i + 1);
            order[i] = order[other];
            order[other] = i;
            quantiser->signs[round * width + i] =
                (mt_random_next(&random) & 1 ? 1.0F : -1.0F) / sqrtf(PARTS);
        }
    }
}

/* A round shuffles the coordinates, flips some, and mixes the point's eighths by a Hadamard matrix.
 * That takes far less than a dense matrix, and works for any width. */
VECTORISED static void rotate(const mt_quantiser *quantiser, float *restrict point,
                              float *restrict spare)
{
    size_t width = quantiser->shape->width, part = width / PARTS;
    for (size_t round = 0; round < MT_ROTATION_ROUNDS; round++) {
        const uint32_t *order = quantiser->shuffles + round * width;
        const float *signs = quantiser->signs + round * width;
        for (size_t i = 0; i < width; i++)
            spare[i] = point[order[i]] * signs[i];
        for (size_t i = 0; i < part; i += 4) {
            typedef float four __attribute__((vector_size(16)));
            four v[PARTS];
            for (size_t p = 0; p < PARTS; p++)
                memcpy(&v[p], spare + p * part + i, sizeof *v);
#pragma GCC unroll 3
            for (size_t gap = 1; gap < PARTS; gap *= 2) {
#pragma GCC unroll 8
                for (size_t p = 0; p < PARTS; p++) {
                    four a = v[p], b = v[p | gap];
                    v[p | gap] = p & gap ? b : a - b;
                    v[p] = p & gap ? a : a + b;
                }
            }
            for (size_t p = 0; p < PARTS; p++)
                memcpy(point + p * part + i, &v[p], sizeof *v);
        }
    }
}

VECTORISED static mt_remainder centre(const mt_quantiser *quantiser, float *restrict vector)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    const mt_quantiser_shape *shape = quantiser->shape;
    const float *restrict mean = quantiser->mean;
    size_t dim = shape->dim;
    float squared = kernels->squared_norm(vector, dim), scale = 1;
    if (!(squared < 1e30F) || (shape->metric == MT_COSINE && squared > 0 && squared < 1e-30F)) {
        memset(vector, 0, dim * sizeof *vector);
        return (mt_remainder){0, NAN};
    }
    if (shape->metric == MT_COSINE && squared > 0) {
        scale = 1 / sqrtf(squared);
        squared = 1;
    }
    for (size_t i = 0; i < dim; i++)
        vector[i] = vector[i] * scale - mean[i];
    return (mt_remainder){shape->rank ? kernels->squared_norm(vector, dim) : 0,
                          shape->metric == MT_L2 ? 0 : squared};
}

void mt_quantiser_project(const mt_quantiser *quantiser, float *vectors, size_t count,
                          float *points, mt_remainder *remainders, float *spare)
{
    size_t dim = quantiser->shape->dim, rank = quantiser->shape->rank,
           width = quantiser->shape->width;
    for (size_t i = 0; i < count; i++)
        remainders[i] = centre(quantiser, vectors + i * dim);
    mt_multiply_rows(vectors, count, quantiser->basis, rank, dim, points, width);
    for (size_t i = 0; i < count; i++, points += width) {
        if (rank) {
            remainders[i].outside =
                fmaxf(0, remainders[i].outside - mt_kernels_usable(0)->squared_norm(points, rank));
        } else {
            memcpy(points, vectors + i * dim, dim * sizeof *points);
            memset(points + dim, 0, (width - dim) * sizeof *points);
        }
        rotate(quantiser, points, spare);
    }
}

/* The best even steps for a normal variable, whose mean squared errors e give sqrt(e (1 - e)). */
mt_levels mt_quantiser_levels(const mt_quantiser_shape *shape)
{
    return shape->bits == 1   ? (mt_levels){1.596F, 0.5F, 0.481F}
           : shape->bits == 2 ? (mt_levels){0.9957F, 1.5F, 0.324F}
                              : (mt_levels){0.3352F, 7.5F, 0.107F};
}
