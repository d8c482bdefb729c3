/* Checks every kernel that this processor has, the scalar one too, against plain sums, and prints
 * their names. It needs only the C library, so that it can be built for another processor. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "index/codes.h"

enum { ROWS = 12, MOST_QUERIES = 15 };

#define REQUIRE(condition) require(condition, kernels, #condition, size)

static void require(bool holds, const mt_kernels *kernels, const char *what, size_t size)
{
    if (!holds) {
        fprintf(stderr, "%s at size %zu: not %s\n", kernels->name, size, what);
        exit(1);
    }
}

/* Exactly as long as asked, so that a sanitizer sees any read past the end. */
static float *random_floats(size_t count)
{
    static uint32_t state = 1;
    float *values = malloc(count * sizeof *values);
    if (!values)
        abort();
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((state = state * 1664525 + 1013904223) >> 8) / (1 << 23) - 1;
    return values;
}

/* The bound is the one that the scan's exactness rests on. */
static void check(const mt_kernels *kernels, float got, const float *a, const float *b, size_t size)
{
    long double sum = 0, magnitude = 0;
    for (size_t i = 0; i < size; i++) {
        sum += (long double)a[i] * b[i];
        magnitude += fabsl((long double)a[i] * b[i]);
    }
    REQUIRE(fabsl(got - sum) <= ((long double)size / 8 + 32) * 0x1p-24L * magnitude);
}

static void check_dimension(const mt_kernels *kernels, size_t dim)
{
    float *rows[ROWS + MT_TILE_ROWS];
    for (size_t r = 0; r < MT_COUNT(rows); r++) {
        rows[r] = random_floats(dim);
        check(kernels, kernels->squared_norm(rows[r], dim), rows[r], rows[r], dim);
    }
    for (size_t count = 1; count <= MOST_QUERIES; count++) {
        float *queries = random_floats(count * dim), out[MOST_QUERIES * MT_PANEL_ROWS];
        kernels->dots((const float *const *)rows, ROWS, queries, count, dim, out);
        for (size_t q = 0; q < count; q++)
            for (size_t r = 0; r < ROWS; r++)
                check(kernels, out[q * MT_PANEL_ROWS + r], rows[r], queries + q * dim, dim);
        free(queries);
    }
    for (size_t r = 0; r < MT_COUNT(rows); r++)
        free(rows[r]);
}

/* The first vectors hold only extremes, where a kernel could saturate: all of one sign, or one in
 * each run. */
static float *random_vectors(size_t count, size_t dim)
{
    float *vectors = random_floats(count * dim);
    for (size_t i = 0; i < dim; i++) {
        vectors[i] = 1;
        vectors[dim + i] = -1;
        vectors[2 * dim + i] = i % MT_CODE_RUN < 2;
    }
    return vectors;
}

static void check_codes(const mt_kernels *kernels, size_t dim)
{
    size_t size = mt_code_size(dim);
    mt_arena arena = {0};
    float *vectors = random_vectors(MT_PANEL_ROWS, dim),
          *queries = random_vectors(MOST_QUERIES, dim);
    int8_t *codes = mt_arena_alloc(&arena, MT_PANEL_ROWS, size);
    uint8_t *panel = mt_arena_alloc(&arena, MT_PANEL_ROWS, size);
    int16_t *wide = MT_NEW(&arena, int16_t, size);
    mt_narrow narrow = mt_narrow_new(MOST_QUERIES, dim, &arena);
    REQUIRE(codes && panel && wide && !arena.failed);
    const int8_t *rows[MT_PANEL_ROWS];
    for (size_t r = 0; r < MT_PANEL_ROWS; r++) {
        mt_round_row(vectors + r * dim, dim, codes + r * size);
        rows[r] = codes + r * size;
        for (size_t i = 0; i < size; i++)
            panel[(i / MT_CODE_GROUP * MT_PANEL_ROWS + r) * MT_CODE_GROUP + i % MT_CODE_GROUP] =
                (uint8_t)(rows[r][i] + MT_CODE_ZERO);
    }
    for (size_t count = 1; count <= MOST_QUERIES; count++) {
        int32_t products[MOST_QUERIES * MT_PANEL_ROWS], wide_products[MT_PANEL_ROWS];
        mt_narrow_set(&narrow, count - 1, kernels, queries + (count - 1) * dim, dim);
        mt_round_wide(queries + (count - 1) * dim, dim, wide);
        kernels->panel_dots(panel, mt_narrow_first(narrow, count), products);
        kernels->row_dots(rows, MT_PANEL_ROWS, wide, size, 0, wide_products);
        for (size_t pair = 0; pair < count * MT_PANEL_ROWS; pair++) {
            size_t q = pair / MT_PANEL_ROWS, r = pair % MT_PANEL_ROWS;
            int64_t sum = 0, wide_sum = 0;
            for (size_t i = 0; i < size; i++) {
                sum += rows[r][i] * narrow.codes[q * size + i];
                wide_sum += rows[r][i] * wide[i];
            }
            REQUIRE((int64_t)products[pair] - mt_narrow_offset(narrow, q) == sum);
            REQUIRE(wide_products[r] == wide_sum);
        }
    }
    free(vectors);
    free(queries);
    mt_arena_release(&arena);
}

/* Small whole numbers, so that no rounding can move a row across the limit. */
static void check_panel(const mt_kernels *kernels)
{
    size_t size = MT_PANEL_ROWS;
    float *drawn = random_floats(6 * size);
    mt_panel_terms rows;
    mt_panel_query query = {7, 2, {1, 3, 5}, 0};
    int32_t products[MT_PANEL_ROWS];
    double floors[MT_PANEL_ROWS];
    for (size_t r = 0; r < MT_PANEL_ROWS; r++) {
        products[r] = (int32_t)(20 * drawn[6 * r]);
        rows.scales[r] = truncf(4 * drawn[6 * r + 1]);
        rows.bases[r] = r == 41 ? NAN : truncf(50 * drawn[6 * r + 2]);
        floors[r] = rows.bases[r] - 2.0 * (products[r] - 7) * rows.scales[r];
        for (size_t d = 0; d < MT_DOUBTS; d++)
            floors[r] -= (rows.doubts[d][r] = truncf(9 * drawn[6 * r + 3 + d])) * query.doubts[d];
    }
    for (size_t at_limit = 0; at_limit < MT_PANEL_ROWS; at_limit++) {
        query.limit = (float)floors[at_limit];
        uint64_t left = kernels->sift_panel(products, &rows, &query);
        for (size_t r = 0; r < MT_PANEL_ROWS; r++)
            REQUIRE((left >> r & 1) == !(floors[r] > query.limit));
    }
    free(drawn);
}

static void check_block(const mt_kernels *kernels, size_t size)
{
    uint8_t *block = (uint8_t *)random_floats((size / 4 + 2) * MT_BLOCK_LANES),
            *tables = (uint8_t *)random_floats(8 * size);
    const float *terms = (const float *)(block + size * MT_BLOCK_LANES),
                *factors = terms + MT_BLOCK_LANES;
    for (size_t i = 0; i < 32 * size; i++)
        tables[i] = (uint8_t)(tables[i] % (MT_MIN((size_t)INT8_MAX, UINT16_MAX / 2 / size) + 1));
    mt_block_query query = {tables, size, 0x1p-10F, -0.25F};
    float floors[MT_BLOCK_LANES];
    uint32_t below = kernels->sift_block(block, &query, 0.125F, floors);
    for (size_t row = 0; row < MT_BLOCK_LANES; row++) {
        double sum = 0;
        for (size_t i = 0; i < size; i++) {
            uint8_t code = block[i * MT_BLOCK_LANES + mt_block_lane(row)];
            sum += tables[32 * i + (code & 15)] + tables[32 * i + 16 + (code >> 4)];
        }
        REQUIRE(fabs(floors[row] -
                     (terms[row] - factors[row] * (sum * query.scale + query.shift))) < 1e-5);
        REQUIRE((below >> row & 1) == (floors[row] < 0.125F));
    }
    free(block);
    free(tables);
}

static void check_bits(const mt_kernels *kernels, size_t size, bool either)
{
    uint8_t *bytes = realloc(random_floats((MT_PANEL_ROWS + 1) * size), (MT_PANEL_ROWS + 1) * size);
    const uint8_t *query = bytes + MT_PANEL_ROWS * size;
    int32_t out[MT_PANEL_ROWS] = {-1};
    kernels->count_bits(bytes, UINT64_MAX - 1, query, size, either, out);
    REQUIRE(out[0] == -1);
    for (size_t row = 1; row < MT_PANEL_ROWS; row++) {
        int count = 0;
        for (size_t bit = 0; bit < 8 * size; bit++) {
            int ones =
                (bytes[row * size + bit / 8] >> bit % 8 & 1) + (query[bit / 8] >> bit % 8 & 1);
            count += either ? ones > 0 : ones == 1;
        }
        REQUIRE(out[row] == count);
    }
    free(bytes);
}

int main(void)
{
    static const size_t dimensions[] = {1,  2,  7,  8,  9,  15,  16,  17,
                                        31, 33, 63, 64, 65, 300, 768, 4097};
    const mt_kernels *kernels;
    for (size_t rank = 0; (kernels = mt_kernels_usable(rank)); rank++) {
        for (size_t i = 0; i < MT_COUNT(dimensions); i++) {
            check_dimension(kernels, dimensions[i]);
            check_codes(kernels, dimensions[i]);
            check_block(kernels, mt_code_size(dimensions[i]) / 8);
            check_bits(kernels, dimensions[i], false);
            check_bits(kernels, dimensions[i], true);
        }
        check_panel(kernels);
        puts(kernels->name);
    }
    return 0;
}
