#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/cursor.h"
#include "base/json.h"
#include "base/pool.h"
#include "base/text.h"

static void test_a_cursor_stays_in_bounds(void **state)
{
    (void)state;
    mt_cursor cursor = mt_cursor_over(mt_text("\x96\x01\x03"));
    assert_int_equal(mt_take_varint(&cursor), 150);
    assert_int_equal(mt_take_zigzag(&cursor), -2);
    assert_false(cursor.bad);
    assert_null(mt_take(&cursor, UINT64_MAX));
    assert_null(mt_take(&cursor, 0));
    cursor = mt_cursor_over(mt_text("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"));
    assert_int_equal(mt_take_varint(&cursor), 0);
    assert_true(cursor.bad);
}

static void test_json_integers_are_exact_or_refused(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool fits;
        int64_t value;
    } cases[] = {
        {"9007199254740993", true, 9007199254740993},
        {"\"-9223372036854775808\"", true, INT64_MIN},
        {"-9223372036854775808", true, INT64_MIN},
        {"-9223372036854775809", false, 0},
        {"9223372036854775808", false, 0},
        {"99999999999999999999", false, 0},
        {"1.0", false, 0},
        {"\"1\\u00002\"", false, 0},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        json_object *json;
        mt_err err;
        int64_t value;
        assert_int_equal(mt_json_parse(mt_text(cases[i].text), &json, &err), MT_OK);
        if (mt_json_int64(json, &value) != cases[i].fits ||
            (cases[i].fits && value != cases[i].value))
            fail_msg("%s", cases[i].text);
        json_object_put(json);
    }
}

static void test_json_is_strict(void **state)
{
    (void)state;
    static const char *const texts[] = {"NaN",   "[-Infinity]", "{'a':1}",  "[1,]",
                                        "[1] 2", "[1",          "\"\xff\"", " "};
    for (size_t i = 0; i < MT_COUNT(texts); i++) {
        json_object *json;
        mt_err err;
        if (mt_json_parse(mt_text(texts[i]), &json, &err) != MT_ECORRUPT)
            fail_msg("%s", texts[i]);
    }
}

static void test_json_strings_end_at_their_own_quote(void **state)
{
    (void)state;
    json_object *json;
    mt_err err;
    assert_int_equal(mt_json_parse(mt_text("[\"\\\"NaN\\\\\\\"NaN\"]"), &json, &err), MT_OK);
    assert_string_equal(json_object_get_string(json_object_array_get_idx(json, 0)), "\"NaN\\\"NaN");
    json_object_put(json);
    assert_int_equal(mt_json_parse(mt_text("[\"\\\\\",NaN,\"\"]"), &json, &err), MT_ECORRUPT);
}

static void test_json_past_a_limit_is_not_called_invalid(void **state)
{
    (void)state;
    size_t size = (size_t)1 << 30;
    uint8_t *text = calloc(size, 1);
    bool valid;
    mt_err err;
    assert_non_null(text);
    assert_int_equal(mt_json_validate((mt_bytes){text, size}, &valid, &err), MT_ETOOLARGE);
    assert_non_null(strstr(err.message, "1 GiB"));
    assert_int_equal(mt_json_validate((mt_bytes){text, size - 1}, &valid, &err), MT_OK);
    assert_false(valid);
    free(text);
}

static void test_a_stray_byte_is_found_anywhere_in_ascii(void **state)
{
    (void)state;
    for (size_t at = 0; at < 20; at++) {
        uint8_t text[20] = {0};
        text[at] = 0x80;
        assert_true(mt_text_is_utf8((mt_bytes){text, at}));
        assert_false(mt_text_is_utf8((mt_bytes){text, sizeof text}));
    }
}

static void test_errors_gain_context_and_stay_printable(void **state)
{
    (void)state;
    mt_err err;
    mt_err_set(&err, MT_EIO, "%s", "é\n\x1b\xff");
    assert_int_equal(mt_wrap(&err, "file %d", 7), MT_EIO);
    assert_string_equal(err.message, "file 7: é\\n\\x1b\\xff");
    mt_err_prefix(&err, "%5000d", 1);
    assert_non_null(strstr(err.message, "file 7: é"));
}

typedef struct {
    mt_pool *pool;
    atomic_size_t sum;
} sums;

static mt_code add_index(void *context, size_t index, size_t lane, mt_err *err)
{
    ((sums *)context)->sum += index;
    return lane < 4 && index < 100 ? MT_OK : mt_fail(err, MT_EIO, "task %zu", index);
}

static mt_code run_inner_loop(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)index, (void)lane;
    return mt_pool_run(((sums *)context)->pool, 100, add_index, context, err);
}

static void test_loops_nest_and_report_their_first_failure(void **state)
{
    (void)state;
    sums s = {0};
    mt_err err;
    assert_int_equal(mt_pool_open(4, &s.pool, &err), MT_OK);
    assert_int_equal(mt_pool_run(s.pool, 200, run_inner_loop, &s, &err), MT_OK);
    assert_int_equal(s.sum, 200 * 4950);
    assert_int_equal(mt_pool_run(s.pool, 10000, add_index, &s, &err), MT_EIO);
    assert_string_equal(err.message, "task 100");
    mt_pool_close(s.pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cursor_stays_in_bounds),
        cmocka_unit_test(test_json_integers_are_exact_or_refused),
        cmocka_unit_test(test_json_is_strict),
        cmocka_unit_test(test_json_past_a_limit_is_not_called_invalid),
        cmocka_unit_test(test_json_strings_end_at_their_own_quote),
        cmocka_unit_test(test_a_stray_byte_is_found_anywhere_in_ascii),
        cmocka_unit_test(test_errors_gain_context_and_stay_printable),
        cmocka_unit_test(test_loops_nest_and_report_their_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
