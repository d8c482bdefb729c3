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

static void test_kernels_stay_within_the_bound(void **state)
{
    (void)state;
    static const size_t dimensions[] = {1,  2,  7,  8,  9,  15,  16,  17,
                                        31, 33, 63, 64, 65, 300, 768, 4097};
    const mt_kernels *kernels, *last = NULL;
    for (size_t rank = 0; (kernels = mt_kernels_usable(rank)); rank++, last = kernels) {
        print_message("%s\n", kernels->name);
        for (size_t i = 0; i < MT_COUNT(dimensions); i++)
            check_dimension(kernels, dimensions[i]);
    }
    assert_ptr_equal(last, &mt_kernels_scalar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_kernels_stay_within_the_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
