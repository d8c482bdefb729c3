/* Very large filters work, and those past a limit are refused. Work that grew faster than the text
 * would not finish. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bitset.h"
#include "base/buffer.h"
#include "base/text.h"
#include "filter/filter.h"

enum { ROWS = 128 };

static const mt_field FIELDS[] = {
    {.name = "id", .type = MT_INT64, .primary = true},
    {.name = "j", .type = MT_JSON},
};
static const mt_schema SCHEMA = {.fields = FIELDS, .field_count = MT_COUNT(FIELDS)};
static const mt_filter_scope SCOPE = {.schema = &SCHEMA};

/* head, then `open` count times, middle, `close` count times, and tail. */
typedef struct {
    const char *head, *open, *middle, *close, *tail;
    size_t count;
} recipe;

static mt_code compile_recipe(recipe from, mt_filter **out, mt_err *err)
{
    const char *parts[] = {from.head, from.open, from.middle, from.close, from.tail};
    mt_buffer text = {0};
    for (size_t i = 0; i < MT_COUNT(parts); i++)
        for (size_t n = i % 2 ? from.count : 1; n && *parts[i]; n--)
            mt_buffer_add(&text, parts[i], strlen(parts[i]));
    mt_code code = mt_filter_compile(mt_buffer_bytes(&text), &SCOPE, out, err);
    mt_buffer_free(&text);
    return code;
}

/* Over the keys 0 to ROWS - 1. */
static size_t count_matches(const mt_filter *filter)
{
    int64_t keys[ROWS];
    uint64_t selected[ROWS / 64];
    for (int64_t i = 0; i < ROWS; i++)
        keys[i] = i;
    mt_bits_fill(selected, ROWS);
    mt_column column = {.width = sizeof *keys, .rows = ROWS, .data = (uint8_t *)keys};
    mt_err err;
    assert_int_equal(mt_filter_run(filter, &column, ROWS, selected, &err), MT_OK);
    return mt_bits_count(selected, ROWS);
}

static void test_long_lists_and_chains(void **state)
{
    (void)state;
    static const struct {
        const char *head, *before, *after, *tail;
        int64_t count, stride;
        size_t keys, matches;
    } cases[] = {
        {"id in [", "", ",", "]", 1000000, INT64_C(1) << 32, 1000000, 1},
        {"", "id == ", " or ", "id == 0", 100000, 2, 100000, ROWS / 2},
        {"", "id + 1 == ", " or ", "id < 0", 100000, -1, 0, 0},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_buffer text = {0};
        mt_buffer_format(&text, "%s", cases[i].head);
        for (int64_t n = 0; n < cases[i].count; n++)
            mt_buffer_format(&text, "%s%lld%s", cases[i].before, (long long)n * cases[i].stride,
                             cases[i].after);
        mt_buffer_format(&text, "%s", cases[i].tail);
        mt_filter *filter;
        mt_err err;
        if (mt_filter_compile(mt_buffer_bytes(&text), &SCOPE, &filter, &err))
            fail_msg("%s", err.message);
        const mt_value *keys;
        size_t key_count;
        mt_filter_keys(filter, &keys, &key_count);
        assert_int_equal(key_count, cases[i].keys);
        assert_int_equal(count_matches(filter), cases[i].matches);
        mt_filter_free(filter);
        mt_buffer_free(&text);
    }
}

static void test_each_limit_is_exact(void **state)
{
    (void)state;
    static const struct {
        recipe largest;
        const char *complaint;
    } cases[] = {
        {{"", "(", "id > 0", ")", "", MT_FILTER_MAX_DEPTH}, "nests"},
        {{"", "id < 0 or id > 0 and (", "id > 0", ")", "", MT_FILTER_MAX_DEPTH}, "nests"},
        {{"", "!", "true", "", "", MT_FILTER_MAX_DEPTH}, "nests"},
        {{"j == ", "[", "1", "]", "", MT_FILTER_MAX_DEPTH}, "nests"},
        {{"j", "[0]", " == 1", "", "", MT_FILTER_MAX_DEPTH}, "nests"},
        {{"true", "||true", "", "", "", MT_FILTER_MAX_TESTS - 1}, "tests"},
        {{"id == 0", "+0", "", "", "", MT_FILTER_MAX_VALUES - 2}, "values"},
        {{"true", " or j =~ 'a'", "", "", "", MT_FILTER_MAX_REGEXES}, "regexes"},
        {{"j like '", "a", "'", "", "", MT_FILTER_MAX_PATTERN_BYTES}, "longer"},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        recipe text = cases[i].largest;
        mt_filter *filter;
        mt_err err;
        if (compile_recipe(text, &filter, &err))
            fail_msg("case %zu: %s", i, err.message);
        const mt_field *const *fields;
        if (mt_filter_fields(filter, &fields) && fields[0]->primary)
            assert_true(count_matches(filter) > 0);
        mt_filter_free(filter);
        text.count++;
        if (compile_recipe(text, &filter, &err) != MT_EPARAM ||
            !strstr(err.message, cases[i].complaint))
            fail_msg("case %zu is not refused", i);
    }
}

static void test_oversized_input_is_not_read(void **state)
{
    (void)state;
    mt_bytes huge = {(const uint8_t *)"", (size_t)MT_FILTER_MAX_BYTES + 1};
    mt_value endless = {.kind = MT_VALUE_LIST, .list = {&endless, 1}};
    mt_template templates[] = {{"huge", {.kind = MT_VALUE_TEXT, .text = huge}},
                               {"endless", endless}};
    mt_filter_scope scope = {&SCHEMA, templates, MT_COUNT(templates), NULL};
    mt_bytes texts[] = {huge, mt_text("j == {huge}"), mt_text("j == {endless}")};
    for (size_t i = 0; i < MT_COUNT(texts); i++) {
        mt_filter *filter;
        mt_err err;
        assert_int_equal(mt_filter_compile(texts[i], &scope, &filter, &err), MT_EPARAM);
        assert_null(filter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_long_lists_and_chains),
        cmocka_unit_test(test_each_limit_is_exact),
        cmocka_unit_test(test_oversized_input_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
