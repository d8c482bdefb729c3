/* Dot products for each instruction set. They only rule rows out (see scan.c), so the order of a
 * float sum is free, as long as it is spread over at least 8 partial sums. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MT_TILE_ROWS = 4,
    MT_PANEL_ROWS = 64,
    MT_CODE_GROUP = 4,
};

typedef struct {
    const char *name;
    /* Sets out[q * MT_PANEL_ROWS + r] to the product of query q and row r. row_count is a multiple
     * of MT_TILE_ROWS. `rows` has MT_TILE_ROWS more entries, which are only prefetched. */
    void (*dots)(const float *const *rows, size_t row_count, const float *queries,
                 size_t query_count, size_t dim, float *out);
    float (*squared_norm)(const float *row, size_t dim);
    /* The same for one panel of a sketch, and queries of `groups` groups of codes each, which lie
     * within query_range of zero. NULL where floats are as fast. */
    void (*coded_dots)(const uint8_t *panel, const int8_t *queries, size_t query_count,
                       size_t groups, int32_t *out);
    int query_range;
    /* Sets out[r], for each selected one of a panel of binary rows, to the number of bits that it
     * or the query has or, unless `either`, that only one of them has. */
    void (*count_bits)(const uint8_t *rows, uint64_t selected, const uint8_t *query, size_t size,
                       bool either, int32_t *out);
} mt_kernels;

extern const mt_kernels mt_kernels_scalar, mt_kernels_avx2, mt_kernels_avx512;

void mt_count_bits_avx2(const uint8_t *rows, uint64_t selected, const uint8_t *query, size_t size,
                        bool either, int32_t *out);

/* For the bytes of one row from `at` on. */
static inline __attribute__((always_inline)) int32_t
mt_count_row_bits(const uint8_t *row, const uint8_t *query, size_t at, size_t size, bool either)
{
    int32_t count = 0;
    for (uint64_t a, b; at + 8 <= size; at += 8) {
        __builtin_memcpy(&a, row + at, 8);
        __builtin_memcpy(&b, query + at, 8);
        count += __builtin_popcountll(either ? a | b : a ^ b);
    }
    for (; at < size; at++)
        count += __builtin_popcount(either ? row[at] | query[at] : row[at] ^ query[at]);
    return count;
}

/* The kernels that this processor can run, fastest first; NULL after the last. */
const mt_kernels *mt_kernels_usable(size_t rank);
