/* Orthogonal iteration on the sample gives principal directions, the strongest first. How many to
 * keep is judged by the differences between held-back rows and their nearest neighbours, not by
 * variance: the directions that part far clusters may say nothing about the rows within one. */
#include "index/ivf/subspace.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/vectorised.h"
#include "index/kernels.h"

enum { ITERATIONS = 3, HELD_BACK = 128, TILE_VECTORS = 48 };
static const double MOST_LOST = 0.06; /* Of the squared distance to a neighbour. */

void mt_multiply_rows(const float *left, size_t left_count, const float *right, size_t right_count,
                      size_t dim, float *out, size_t stride)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    const float *rows[MT_PANEL_ROWS + MT_TILE_ROWS];
    float products[TILE_VECTORS * MT_PANEL_ROWS];
    for (size_t first = 0; first < right_count; first += MT_PANEL_ROWS) {
        size_t count = MT_MIN(right_count - first, (size_t)MT_PANEL_ROWS);
        for (size_t i = 0; i < count + MT_TILE_ROWS; i++)
            rows[i] = right + MT_MIN(first + i, right_count - 1) * dim;
        for (size_t a = 0; a < left_count; a += TILE_VECTORS) {
            size_t some = MT_MIN(left_count - a, (size_t)TILE_VECTORS);
            kernels->dots(rows, count, left + a * dim, some, dim, products);
            for (size_t i = 0; i < some; i++)
                memcpy(out + (a + i) * stride + first, products + i * MT_PANEL_ROWS,
                       count * sizeof *out);
        }
    }
}

/* A direction that the others already span becomes zero. */
VECTORISED static void orthonormalise(float *basis, size_t count, size_t dim)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    float shares[MT_MOST_DIRECTIONS];
    for (size_t i = 0; i < count; i++) {
        float *restrict row = basis + i * dim, norm = 0;
        for (int pass = 0; pass < 3; pass++) { /* Rounding spoils the first projection. */
            size_t earlier = pass ? i : 0;
            mt_multiply_rows(row, 1, basis,
                             (earlier + MT_TILE_ROWS - 1) / MT_TILE_ROWS * MT_TILE_ROWS, dim,
                             shares, 0);
            for (size_t j = 0; j < earlier; j++)
                for (size_t k = 0; k < dim; k++)
                    row[k] -= shares[j] * basis[j * dim + k];
            norm = sqrtf(kernels->squared_norm(row, dim));
            float inverse = norm > (pass == 2 ? 0.5F : 1e-18F) && isfinite(norm) ? 1 / norm : 0;
            for (size_t k = 0; k < dim; k++)
                row[k] = inverse ? row[k] * inverse : 0;
        }
    }
}

typedef struct {
    const float *rows, *held;
    size_t count, dim, most;
    float *columns; /* The rows, transposed, and scaled so that no product overflows. */
    float *products;
} study;

static void find_directions(const study *s, float *basis)
{
    double squares = 0;
    for (size_t i = 0; i < s->count * s->dim; i++)
        squares += (double)s->rows[i] * s->rows[i];
    float scale = squares > 0 ? (float)(1 / squares) : 0;
    for (size_t row = 0; row < s->count; row++)
        for (size_t k = 0; k < s->dim; k++)
            s->columns[k * s->count + row] = s->rows[row * s->dim + k] * scale;
    for (size_t i = 0; i < s->most; i++)
        memcpy(basis + i * s->dim, s->rows + i * (s->count / s->most) * s->dim,
               s->dim * sizeof *basis);
    orthonormalise(basis, s->most, s->dim);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        mt_multiply_rows(basis, s->most, s->rows, s->count, s->dim, s->products, s->count);
        mt_multiply_rows(s->columns, s->dim, s->products, s->most, s->count,
                         s->products + s->most * s->count, s->most);
        for (size_t i = 0; i < s->most; i++)
            for (size_t k = 0; k < s->dim; k++)
                basis[i * s->dim + k] = s->products[s->most * s->count + k * s->most + i];
        orthonormalise(basis, s->most, s->dim);
    }
}

static size_t choose_rank(const study *s, const float *basis)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    float *norms = s->columns, *difference = s->columns + s->count, parts[MT_MOST_DIRECTIONS];
    double kept[MT_MOST_DIRECTIONS] = {0}, total = 0, share = 0;
    for (size_t row = 0; row < s->count; row++)
        norms[row] = kernels->squared_norm(s->rows + row * s->dim, s->dim);
    for (const float *held = s->held; held < s->held + HELD_BACK * s->dim; held += s->dim) {
        mt_multiply_rows(held, 1, s->rows, s->count, s->dim, s->products, 0);
        size_t best = 0;
        for (size_t row = 1; row < s->count; row++)
            best = norms[row] - 2 * s->products[row] < norms[best] - 2 * s->products[best] ? row
                                                                                           : best;
        for (size_t k = 0; k < s->dim; k++)
            difference[k] = held[k] - s->rows[best * s->dim + k];
        float distance = kernels->squared_norm(difference, s->dim);
        mt_multiply_rows(difference, 1, basis, s->most, s->dim, parts, 0);
        for (size_t i = 0; distance > 0 && i < s->most; i++)
            kept[i] += parts[i] * parts[i] / distance;
        total += distance > 0;
    }
    for (size_t i = 0; i < s->most; i++)
        if ((share += kept[i]) > (1 - MOST_LOST) * total && (i + 1) % MT_DIRECTION_STEP == 0)
            return i + 1;
    return 0;
}

mt_code mt_subspace_find(const float *sample, size_t count, size_t dim, float *basis, size_t *rank,
                         mt_err *err)
{
    size_t most =
        MT_MIN(dim / 2, (size_t)MT_MOST_DIRECTIONS) / MT_DIRECTION_STEP * MT_DIRECTION_STEP;
    *rank = 0;
    if (!most || count < HELD_BACK + 2 * most)
        return MT_OK;
    count = (count - HELD_BACK) / MT_TILE_ROWS * MT_TILE_ROWS;
    mt_arena arena = {0};
    study s = {sample + HELD_BACK * dim,
               sample,
               count,
               dim,
               most,
               MT_NEW(&arena, float, count *dim),
               MT_NEW(&arena, float, most *(count + dim))};
    mt_code rc = s.columns && s.products ? MT_OK : mt_out_of_memory(err);
    if (!rc) {
        find_directions(&s, basis);
        *rank = choose_rank(&s, basis);
    }
    mt_arena_release(&arena);
    return rc;
}
