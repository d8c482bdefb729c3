/* Filters when memory runs out, when rows are damaged, and when threads share them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>

#include "base/pool.h"
#include "base/text.h"
#include "filter/filter.h"

/* This program replaces malloc, and passes calls on to the one that it would have used. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNDERLYING(name) __asm__("__interceptor_" name)
#else
#define UNDERLYING(name) __asm__("__libc_" name)
#endif
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

void *real_malloc(size_t size) UNDERLYING("malloc");
void *real_calloc(size_t count, size_t size) UNDERLYING("calloc");
void *real_realloc(void *memory, size_t size) UNDERLYING("realloc");

static volatile size_t calls_until_failure; /* 0 for never. */

UNINSTRUMENTED static bool fails_now(void)
{
    if (!calls_until_failure || --calls_until_failure)
        return false;
    errno = ENOMEM;
    return true;
}

UNINSTRUMENTED void *malloc(size_t size)
{
    return fails_now() ? NULL : real_malloc(size);
}

UNINSTRUMENTED void *calloc(size_t count, size_t size)
{
    return fails_now() ? NULL : real_calloc(count, size);
}

UNINSTRUMENTED void *realloc(void *memory, size_t size)
{
    return fails_now() ? NULL : real_realloc(memory, size);
}

static const mt_field FIELDS[] = {
    {.name = "j", .type = MT_JSON},
    {.name = "t", .type = MT_TIMESTAMPTZ},
    {.name = "g", .type = MT_GEOMETRY},
};
static const mt_schema SCHEMA = {.fields = FIELDS, .field_count = MT_COUNT(FIELDS)};
static const mt_value NAMES[] = {{.kind = MT_VALUE_TEXT, .text = {(const uint8_t *)"a\n", 2}}};
static const mt_template TEMPLATE = {"names", {.kind = MT_VALUE_LIST, .list = {NAMES, 1}}};
static const mt_filter_scope SCOPE = {&SCHEMA, &TEMPLATE, 1, "Europe/Paris"};

static const char DOCUMENT[] = "{\"s\":\"a\\n\",\"l\":[1e3,2]}";
static const char MATCHING[] =
    "j['s'] in {names} and j['s'] like 'a_' and j['s'] =~ '^a\\s' and "
    "json_contains_all(j['l'], [1e3, 2]) and (j['l'][1] == 1 or j['l'][1] == 2) and "
    "json_contains(j['l'], 2) and t < ISO '2025-01-01 00:00:00'";

/* Runs over one row. Its first field holds the bytes, and any second one the time 0. */
static mt_code run_on(const mt_filter *filter, mt_bytes bytes, uint64_t *matched, mt_err *err)
{
    int64_t offsets[] = {0, (int64_t)bytes.size}, time = 0;
    mt_column columns[] = {
        {.layout = MT_LAYOUT_BYTES, .rows = 1, .offsets = offsets, .data = (uint8_t *)bytes.data},
        {.width = sizeof time, .rows = 1, .data = (uint8_t *)&time},
    };
    *matched = 1;
    return mt_filter_run(filter, columns, 1, matched, err);
}

static mt_filter *compile(const char *text)
{
    mt_filter *filter;
    mt_err err;
    if (mt_filter_compile(mt_text(text), &SCOPE, &filter, &err))
        fail_msg("%s", err.message);
    return filter;
}

static void test_each_allocation_may_fail(void **state)
{
    (void)state;
    size_t nth = 0;
    for (bool reached = true; reached;) {
        mt_filter *filter;
        mt_err err;
        uint64_t matched = 0;
        calls_until_failure = ++nth;
        mt_code code = mt_filter_compile(mt_text(MATCHING), &SCOPE, &filter, &err);
        if (!code)
            code = run_on(filter, mt_text(DOCUMENT), &matched, &err);
        reached = !calls_until_failure;
        calls_until_failure = 0;
        mt_filter_free(filter);
        if (code ? code != MT_EMEMORY || !reached : !matched)
            fail_msg("allocation %zu: %s", nth, code ? err.message : "wrong answer");
    }
    assert_true(nth > 10);
}

/* Each prefix gets memory of its own size, so that a sanitizer sees any read past it. */
static void test_truncated_rows(void **state)
{
    (void)state;
    static const char whole[] =
        "{\"x\":[{\"\\\"\":null}],\"s\":[\"\\ud83d\\ude00\xe6\xbc\xa2\",-1.5]}";
    mt_filter *filter = compile("j['s'][0] like '%_x_%' or j['s'][0] =~ 'x' or exists j['x'] or "
                                "j['s'] in [[1], [2]] or j['s'][1] < 0");
    for (size_t size = 1; size < sizeof whole; size++) {
        uint8_t *prefix = real_malloc(size);
        memcpy(prefix, whole, size);
        uint64_t matched;
        mt_err err;
        assert_int_equal(run_on(filter, (mt_bytes){prefix, size}, &matched, &err), MT_OK);
        assert_true(matched || size < sizeof whole - 1);
        free(prefix);
    }
    mt_filter_free(filter);
}

static void test_unreadable_geometry(void **state)
{
    (void)state;
    mt_filter *invalid = compile("not st_isvalid(g)");
    mt_filter *equal = compile("st_equals(g, 'POINT (1 2)')");
    uint64_t matched;
    mt_err err;
    assert_int_equal(run_on(invalid, mt_text("junk"), &matched, &err), MT_OK);
    assert_true(matched);
    assert_int_equal(run_on(equal, mt_text("junk"), &matched, &err), MT_ECORRUPT);
    mt_filter_free(invalid);
    mt_filter_free(equal);
}

static mt_code match_document(void *filter, size_t index, size_t lane, mt_err *err)
{
    uint64_t matched;
    MT_TRY(run_on(filter, mt_text(DOCUMENT), &matched, err));
    return matched ? MT_OK : mt_fail(err, MT_EINTERNAL, "run %zu in lane %zu missed", index, lane);
}

static void test_threads_share_a_filter(void **state)
{
    (void)state;
    mt_filter *filter = compile(MATCHING);
    mt_pool *pool;
    mt_err err;
    assert_int_equal(mt_pool_open(4, &pool, &err), MT_OK);
    assert_int_equal(mt_pool_run(pool, 2000, match_document, filter, &err), MT_OK);
    mt_pool_close(pool);
    mt_filter_free(filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_allocation_may_fail),
        cmocka_unit_test(test_truncated_rows),
        cmocka_unit_test(test_unreadable_geometry),
        cmocka_unit_test(test_threads_share_a_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
