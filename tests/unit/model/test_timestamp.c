#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text.h"
#include "model/timestamp.h"

static int64_t parse(const char *text, const mt_zone *zone)
{
    int64_t micros = 0;
    mt_err err;
    if (mt_timestamp_parse(mt_text(text), zone, &micros, &err))
        fail_msg("%s", err.message);
    return micros;
}

static void assert_spelled(int64_t micros, const mt_zone *zone, const char *expected)
{
    char text[MT_TIMESTAMP_TEXT_SIZE];
    mt_timestamp_format(micros, zone, text);
    assert_string_equal(text, expected);
}

static void test_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *zone, *given, *spelled;
    } cases[] = {
        {NULL, "2025-01-01T08:00:00+08:00", "2025-01-01T00:00:00Z"},
        {"", "2024-02-29 23:59:50-01", "2024-03-01T00:59:50Z"},
        {"UTC", "1969-12-31T23:59:59.123456789", "1969-12-31T23:59:59.123456Z"},
        {"Asia/Shanghai", "2025-01-01T00:00:00.50Z", "2025-01-01T08:00:00.5+08:00"},
        {"America/St_Johns", "2025-01-01 00:00:00", "2025-01-01T00:00:00-03:30"},
        /* Skipped and repeated local times, on both sides of Greenwich. */
        {"America/New_York", "2025-03-09T02:30:00", "2025-03-09T01:30:00-05:00"},
        {"America/New_York", "2025-11-02T01:30:00", "2025-11-02T01:30:00-04:00"},
        {"Europe/Paris", "2025-03-30T02:30:00", "2025-03-30T03:30:00+02:00"},
        {"Europe/Paris", "2025-10-26T02:30:00", "2025-10-26T02:30:00+01:00"},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_arena arena = {0};
        const mt_zone *zone;
        mt_err err;
        assert_int_equal(mt_zone_load(cases[i].zone, &arena, &zone, &err), MT_OK);
        assert_spelled(parse(cases[i].given, zone), zone, cases[i].spelled);
        mt_arena_release(&arena);
    }
    assert_spelled(INT64_MAX, NULL, "294247-01-10T04:00:54.775807Z");
    assert_spelled(INT64_MIN, NULL, "-290308-12-21T19:59:05.224192Z");
}

static void test_bad_timestamps(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "2025-01-01",
        "2025-1-01T00:00:00Z",
        "2025-00-01T00:00:00Z",
        "2025-01-00T00:00:00Z",
        "1900-02-29T00:00:00Z",
        "2025-01-01T24:00:00Z",
        "2025-01-01T00:00:60Z",
        "2025-01-01T00:00:00.Z",
        "2025-01-01T00:00:00+14:01",
        "2025-01-01T00:00:00-12:01",
        "2025-01-01T00:00:00Z ",
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        int64_t micros;
        mt_err err;
        if (mt_timestamp_parse(mt_text(cases[i]), NULL, &micros, &err) != MT_EPARAM)
            fail_msg("%s", cases[i]);
    }
}

static void test_months_run_over(void **state)
{
    (void)state;
    int64_t start = parse("2025-01-31T12:00:00.5Z", NULL);
    assert_spelled(mt_timestamp_add_months(start, 1), NULL, "2025-03-03T12:00:00.5Z");
    assert_spelled(mt_timestamp_add_months(start, -11), NULL, "2024-03-02T12:00:00.5Z");
    assert_true(mt_timestamp_add_months(INT64_MAX - 1, 1) == INT64_MAX);
    assert_true(mt_timestamp_add_months(INT64_MIN + 1, -1) == INT64_MIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spelling),
        cmocka_unit_test(test_bad_timestamps),
        cmocka_unit_test(test_months_run_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
