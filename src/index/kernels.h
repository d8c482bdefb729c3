/* Float dot products for each instruction set. They only screen rows (see scan.c), so the order
 * of their sums is free, as long as each is spread over at least 8 partial sums. */
#pragma once

#include <stddef.h>

enum {
    MT_TILE_ROWS = 4,
    MT_PANEL_ROWS = 64,
};

typedef struct {
    const char *name;
    /* Sets out[q * MT_PANEL_ROWS + r] to the product of query q and row r. row_count is a multiple
     * of MT_TILE_ROWS. `rows` has MT_TILE_ROWS more entries, which are only prefetched. */
    void (*dots)(const float *const *rows, size_t row_count, const float *queries,
                 size_t query_count, size_t dim, float *out);
    float (*squared_norm)(const float *row, size_t dim);
} mt_kernels;

extern const mt_kernels mt_kernels_scalar, mt_kernels_avx2, mt_kernels_avx512;

/* The kernels that this processor can run, fastest first; NULL after the last. */
const mt_kernels *mt_kernels_usable(size_t rank);
