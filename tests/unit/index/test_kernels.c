/* Every kernel that this processor has, against sums in long double. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/error.h"
#include "index/kernels.h"

enum { ROWS = 12, MOST_QUERIES = 15 };

/* Exactly as long as asked, so that a sanitizer sees any read past the end. */
static float *random_floats(size_t count)
{
    static uint32_t state = 1;
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = (float)((state = state * 1664525 + 1013904223) >> 8) / (1 << 23) - 1;
    return values;
}

/* The bound is the one that the scan's exactness rests on. */
static void check(const char *name, float got, const float *a, const float *b, size_t dim)
{
    long double sum = 0, magnitude = 0;
    for (size_t i = 0; i < dim; i++) {
        sum += (long double)a[i] * b[i];
        magnitude += fabsl((long double)a[i] * b[i]);
    }
    if (!(fabsl(got - sum) <= ((long double)dim / 8 + 32) * 0x1p-24L * magnitude))
        fail_msg("%s at dimension %zu gives %.9g, not %.9Lg", name, dim, got, sum);
}

static void check_dimension(const mt_kernels *kernels, size_t dim)
{
    float *rows[ROWS + MT_TILE_ROWS];
    for (size_t r = 0; r < MT_COUNT(rows); r++) {
        rows[r] = random_floats(dim);
        check(kernels->name, kernels->squared_norm(rows[r], dim), rows[r], rows[r], dim);
    }
    for (size_t count = 1; count <= MOST_QUERIES; count++) {
        float *queries = random_floats(count * dim), out[MOST_QUERIES * MT_PANEL_ROWS];
        kernels->dots((const float *const *)rows, ROWS, queries, count, dim, out);
        for (size_t q = 0; q < count; q++)
            for (size_t r = 0; r < ROWS; r++)
                check(kernels->name, out[q * MT_PANEL_ROWS + r], rows[r], queries + q * dim, dim);
        free(queries);
    }
    for (size_t r = 0; r < MT_COUNT(rows); r++)
        free(rows[r]);
}

/* The first row and query hold only the extreme codes, where a kernel could saturate. */
static void check_codes(const mt_kernels *kernels, size_t groups)
{
    size_t size = groups * MT_CODE_GROUP;
    float *noise = random_floats((MT_PANEL_ROWS + MOST_QUERIES) * size);
    uint8_t *panel = test_malloc(MT_PANEL_ROWS * size);
    int8_t *queries = test_malloc(MOST_QUERIES * size);
    for (size_t i = 0; i < MT_PANEL_ROWS * size; i++)
        panel[i] = i / MT_CODE_GROUP % MT_PANEL_ROWS ? (uint8_t)(128 + 128 * noise[i]) : UINT8_MAX;
    for (size_t i = 0; i < MOST_QUERIES * size; i++)
        queries[i] = (int8_t)((float)kernels->query_range *
                              (i < size ? 1 : noise[MT_PANEL_ROWS * size + i]));
    for (size_t count = 1; count <= MOST_QUERIES; count++) {
        int32_t out[MOST_QUERIES * MT_PANEL_ROWS];
        kernels->coded_dots(panel, queries, count, groups, out);
        for (size_t pair = 0; pair < count * MT_PANEL_ROWS; pair++) {
            int64_t sum = 0;
            for (size_t i = 0; i < size; i++)
                sum += panel[(i / MT_CODE_GROUP * MT_PANEL_ROWS + pair % MT_PANEL_ROWS) *
                                 MT_CODE_GROUP +
                             i % MT_CODE_GROUP] *
                       queries[pair / MT_PANEL_ROWS * size + i];
            assert_int_equal(out[pair], sum);
        }
    }
    free(noise);
    test_free(panel);
    test_free(queries);
}

static void check_bits(const mt_kernels *kernels, size_t size, bool either)
{
    uint8_t *bytes = realloc(random_floats((MT_PANEL_ROWS + 1) * size), (MT_PANEL_ROWS + 1) * size);
    const uint8_t *query = bytes + MT_PANEL_ROWS * size;
    int32_t out[MT_PANEL_ROWS] = {-1};
    kernels->count_bits(bytes, UINT64_MAX - 1, query, size, either, out);
    assert_int_equal(out[0], -1);
    for (size_t row = 1; row < MT_PANEL_ROWS; row++) {
        int count = 0;
        for (size_t bit = 0; bit < 8 * size; bit++) {
            int ones =
                (bytes[row * size + bit / 8] >> bit % 8 & 1) + (query[bit / 8] >> bit % 8 & 1);
            count += either ? ones > 0 : ones == 1;
        }
        assert_int_equal(out[row], count);
    }
    free(bytes);
}

static void test_kernels_stay_within_the_bound(void **state)
{
    (void)state;
    static const size_t dimensions[] = {1,  2,  7,  8,  9,  15,  16,  17,
                                        31, 33, 63, 64, 65, 300, 768, 4097};
    const mt_kernels *kernels, *last = NULL;
    for (size_t rank = 0; (kernels = mt_kernels_usable(rank)); rank++, last = kernels) {
        print_message("%s\n", kernels->name);
        for (size_t i = 0; i < MT_COUNT(dimensions); i++) {
            check_dimension(kernels, dimensions[i]);
            check_bits(kernels, dimensions[i], false);
            check_bits(kernels, dimensions[i], true);
        }
        for (size_t groups = 1; kernels->coded_dots && groups < 300; groups = 3 * groups + 1)
            check_codes(kernels, groups);
    }
    assert_ptr_equal(last, &mt_kernels_scalar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_kernels_stay_within_the_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
