#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/path.h"

static void test_join_normalises(void **state)
{
    (void)state;
    static const struct {
        const char *folder, *name, *joined;
    } cases[] = {
        {"a/b", "c", "a/b/c"},
        {"", "a//./b/", "a/b"},
        {"/a/b", "", "/a/b"},
        {"/", "a", "/a"},
        {"a/b", "../../c", "c"},
        {"a", "../../../c/..", "../.."},
        {"/a", "../../c", "/c"},
        {"a", "..b/...", "a/..b/..."},
        {"s3://bucket/a", "../b", "s3://bucket/b"},
    };
    mt_arena arena = {0};
    for (size_t i = 0; i < MT_COUNT(cases); i++)
        assert_string_equal(mt_path_join(&arena, cases[i].folder, cases[i].name), cases[i].joined);
    mt_arena_release(&arena);
}

static void test_within_goes_by_whole_components(void **state)
{
    (void)state;
    assert_string_equal(mt_path_within("/a/b/c", "/a"), "b/c");
    assert_string_equal(mt_path_within("/a", "/a"), "");
    assert_string_equal(mt_path_within("/a", "/"), "a");
    assert_string_equal(mt_path_within("..a", ""), "..a");
    assert_null(mt_path_within("/ab", "/a"));
    assert_null(mt_path_within("../a", ""));
    assert_null(mt_path_within("/a", ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_join_normalises),
                                       cmocka_unit_test(test_within_goes_by_whole_components)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
