/* Finds the few directions, if there are few, in which near neighbours differ. */
#pragma once

#include "base/error.h"

enum { MT_MOST_DIRECTIONS = 256, MT_DIRECTION_STEP = 32 };

/* The sample is centred. Sets *rank to a multiple of MT_DIRECTION_STEP, or to 0 if no subspace will
 * do, and that many orthonormal rows of `basis`, which has room for the most. */
mt_code mt_subspace_find(const float *sample, size_t count, size_t dim, float *basis, size_t *rank,
                         mt_err *err);

/* Sets out[a * stride + b] to the product of row a of `left` and row b of `right`, whose count is a
 * multiple of MT_TILE_ROWS. */
void mt_multiply_rows(const float *left, size_t left_count, const float *right, size_t right_count,
                      size_t dim, float *out, size_t stride);
