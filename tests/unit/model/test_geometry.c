#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/geometry.h"

#define ONE "000000000000f03f"
#define TWO "0000000000000040"

static mt_buffer from_hex(const char *hex)
{
    mt_buffer bytes = {0};
    for (; *hex; hex += 2)
        mt_buffer_add_byte(&bytes, (uint8_t)strtol((char[]){hex[0], hex[1], 0}, NULL, 16));
    return bytes;
}

static void assert_spelled(mt_bytes wkb, const char *expected)
{
    mt_buffer text = {0};
    mt_err err;
    assert_int_equal(mt_geometry_to_text(wkb, &text, &err), MT_OK);
    mt_buffer_add_byte(&text, 0);
    assert_string_equal(text.data, expected);
    mt_buffer_free(&text);
}

static void test_known_bytes(void **state)
{
    (void)state;
    static const struct {
        const char *hex, *text;
        bool as_we_write_it;
    } cases[] = {
        {"0101000000" ONE TWO, "POINT (1 2)", true},
        {"01e9030000" ONE TWO ONE, "POINT Z (1 2 1)", true},
        {"010200000002000000" ONE TWO TWO ONE, "LINESTRING (1 2, 2 1)", true},
        {"0104000000010000000101000000" ONE TWO, "MULTIPOINT (1 2)", true},
        {"010300000000000000", "POLYGON EMPTY", true},
        {"00000000013ff00000000000004000000000000000", "POINT (1 2)", false},
        {"01010000a0e6100000" ONE TWO ONE, "POINT Z (1 2 1)", false},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_buffer wkb = from_hex(cases[i].hex), written = {0};
        mt_err err;
        assert_spelled(mt_buffer_bytes(&wkb), cases[i].text);
        assert_int_equal(mt_geometry_from_text(mt_text(cases[i].text), &written, &err), MT_OK);
        assert_int_equal(mt_bytes_equal(mt_buffer_bytes(&wkb), mt_buffer_bytes(&written)),
                         cases[i].as_we_write_it);
        mt_buffer_free(&wkb);
        mt_buffer_free(&written);
    }
}

static void test_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *given, *spelled; /* NULL if it is the same. */
    } cases[] = {
        {" point(42.0 +42e0) ", "POINT (42 42)"},
        {"POINT (0.1 0.30000000000000004)", NULL},
        {"POINT (-0 -120.5)", NULL},
        {"POINT (1e21 1.5e-7)", "POINT (1000000000000000000000 0.00000015)"},
        {"POINT (1 2 3 4)", "POINT ZM (1 2 3 4)"},
        {"LINESTRING M (1 2 3, 4 5 6)", NULL},
        {"POINT EMPTY", NULL},
        {"MULTIPOINT ((1 2), EMPTY, 3 4)", "MULTIPOINT (1 2, EMPTY, 3 4)"},
        {"MULTILINESTRING ((1 2, 3 4), EMPTY)", NULL},
        {"MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1)))", NULL},
        {"GEOMETRYCOLLECTION (POINT (1 2), GEOMETRYCOLLECTION EMPTY)", NULL},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_buffer wkb = {0};
        mt_err err;
        if (mt_geometry_from_text(mt_text(cases[i].given), &wkb, &err))
            fail_msg("%s", err.message);
        assert_spelled(mt_buffer_bytes(&wkb), cases[i].spelled ? cases[i].spelled : cases[i].given);
        for (size_t size = 0; size < wkb.size; size++)
            assert_false(mt_geometry_is_well_formed((mt_bytes){wkb.data, size}));
        mt_buffer_free(&wkb);
    }
}

static void test_doubles_of_every_size_read_back(void **state)
{
    (void)state;
    for (int exponent = -1074; exponent < 1024; exponent++) {
        double position[] = {ldexp(1, exponent), -ldexp(M_PI / 2, exponent)};
        mt_buffer wkb = from_hex("0101000000"), text = {0}, again = {0};
        mt_buffer_add(&wkb, position, sizeof position);
        mt_err err;
        assert_int_equal(mt_geometry_to_text(mt_buffer_bytes(&wkb), &text, &err), MT_OK);
        assert_int_equal(mt_geometry_from_text(mt_buffer_bytes(&text), &again, &err), MT_OK);
        assert_true(mt_bytes_equal(mt_buffer_bytes(&wkb), mt_buffer_bytes(&again)));
        mt_buffer_free(&wkb);
        mt_buffer_free(&text);
        mt_buffer_free(&again);
    }
}

static void test_garbled_text(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "POINT",
        "POINT 1 2",
        "POINT (1)",
        "POINT (1 2",
        "POINT (1 2) x",
        "POINT (1-2 3)",
        "POINT (nan 1)",
        "POINT (1e999 1)",
        "POINT Z (1 2)",
        "CIRCLE (1 2)",
        "LINESTRING (1 2)",
        "LINESTRING (1 2, 3 4 5)",
        "POLYGON ((0 0, 1 0, 1 1, 0 1))",
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_buffer wkb = {0};
        mt_err err;
        if (mt_geometry_from_text(mt_text(cases[i]), &wkb, &err) != MT_EPARAM || wkb.size)
            fail_msg("%s", cases[i]);
        mt_buffer_free(&wkb);
    }
}

static void test_garbled_bytes(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "0201000000" ONE TWO,                   /* Byte order. */
        "0108000000" ONE TWO,                   /* Type. */
        "0101000000" ONE TWO "00",              /* Left over. */
        "0101000000" ONE "000000000000f07f",    /* Infinite. */
        "0102000000ffffffff" ONE TWO,           /* Count. */
        "0105000000010000000101000000" ONE TWO, /* A point among lines. */
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_buffer wkb = from_hex(cases[i]), text = {0};
        mt_err err;
        if (mt_geometry_to_text(mt_buffer_bytes(&wkb), &text, &err) != MT_ECORRUPT || text.size)
            fail_msg("%s", cases[i]);
        mt_buffer_free(&wkb);
        mt_buffer_free(&text);
    }
}

static void test_nesting_is_limited(void **state)
{
    (void)state;
    static const int depths[] = {MT_GEOMETRY_MAX_DEPTH, MT_GEOMETRY_MAX_DEPTH + 1, 100000};
    for (size_t i = 0; i < MT_COUNT(depths); i++) {
        mt_buffer wkb = {0}, text = {0}, out = {0};
        for (int level = 1; level < depths[i]; level++) {
            mt_buffer_add(&wkb, "\1\7\0\0\0\1\0\0\0", 9);
            mt_buffer_format(&text, "GEOMETRYCOLLECTION (");
        }
        mt_buffer_add(&wkb, "\1\7\0\0\0\0\0\0\0", 9);
        mt_buffer_format(&text, "GEOMETRYCOLLECTION EMPTY");
        for (int level = 1; level < depths[i]; level++)
            mt_buffer_add_byte(&text, ')');
        mt_err err;
        assert_int_equal(mt_geometry_is_well_formed(mt_buffer_bytes(&wkb)), i == 0);
        assert_int_equal(mt_geometry_from_text(mt_buffer_bytes(&text), &out, &err),
                         i == 0 ? MT_OK : MT_EPARAM);
        mt_buffer_free(&wkb);
        mt_buffer_free(&text);
        mt_buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_bytes),
        cmocka_unit_test(test_spelling),
        cmocka_unit_test(test_doubles_of_every_size_read_back),
        cmocka_unit_test(test_garbled_text),
        cmocka_unit_test(test_garbled_bytes),
        cmocka_unit_test(test_nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
