#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "index/ivf/order.h"

enum { MOST_LISTS = 1 << MT_LIST_BITS };

/* Whole costs below 512 lose nothing in a key, so the order must be exact. */
static void check_order(size_t count, uint64_t distinct_costs, uint64_t one_empty_in,
                        size_t wave_size)
{
    static float costs[MOST_LISTS];
    static uint32_t rows[MOST_LISTS];
    static int32_t keys[MOST_LISTS];
    uint64_t random = count;
    size_t wanted = 0, given = 0;
    for (size_t i = 0; i < count; i++) {
        costs[i] = (float)(mt_random_next(&random) % distinct_costs) - 100;
        rows[i] = (uint32_t)(mt_random_next(&random) % one_empty_in);
        wanted += rows[i] > 0;
    }
    mt_list_order order = {keys, count, .wave_size = wave_size};
    mt_list_order_begin(&order, costs, -100, rows);
    uint16_t wave[MT_LARGEST_WAVE], last = 0;
    for (size_t size; (size = mt_list_order_next(&order, wave));) {
        assert_in_range(size, 1, wave_size);
        for (size_t i = 0; i < size; last = wave[i++], given++) {
            assert_true(rows[wave[i]] > 0);
            assert_true(!given || costs[last] < costs[wave[i]] ||
                        (costs[last] == costs[wave[i]] && last < wave[i]));
        }
    }
    assert_int_equal(given, wanted);
}

static void test_each_list_with_rows_comes_once_and_in_order(void **state)
{
    (void)state;
    check_order(64, 500, 1000, 24);
    check_order(64, 500, 1, 24);
    check_order(1024, 1, 3, 25);
    check_order(1024, 3, 2, 100);
    check_order(MOST_LISTS, 500, 10, MT_LARGEST_WAVE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_list_with_rows_comes_once_and_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
