/* What the Python tests cannot reach: the writer's refusals, appending, and a failing store. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text.h"
#include "codec/parquet/writer.h"
#include "model/column.h"

static const mt_parquet_leaf KEY = {.name = "key", .type = MT_PARQUET_INT64, .width = 8};

/* 7, null, 9. */
static mt_column three_keys(void)
{
    mt_column keys = mt_column_of_width(8);
    assert_true(mt_column_add_int(&keys, 7) && mt_column_add_null(&keys) &&
                mt_column_add_int(&keys, 9));
    return keys;
}

static void write_three_keys(mt_buffer *out)
{
    mt_column keys = three_keys();
    mt_err err;
    assert_int_equal(
        mt_parquet_write(&(mt_parquet_output){KEY, true, .values = &keys}, 1, 0, out, &err), MT_OK);
    mt_column_free(&keys);
}

static void test_writer_refuses_what_it_cannot_store(void **state)
{
    (void)state;
    mt_column keys = three_keys(), fewer = mt_column_slice(&keys, 0, 1);
    const struct {
        const char *cause;
        mt_parquet_output column;
    } cases[] = {
        {"row 1 is null", {KEY, false, .values = &keys}},
        {"has 1 rows", {KEY, true, .values = &fewer}},
        {"as INT32", {{.type = MT_PARQUET_INT32, .width = 4}, true, .values = &keys}},
        {"as BYTE_ARRAY", {{.type = MT_PARQUET_BYTE_ARRAY}, true, .values = &keys}},
        {"as INT64",
         {{.type = MT_PARQUET_INT64, .width = 8, .list_depth = 1}, true, .values = &keys}},
    };
    for (size_t i = 0; i < MT_COUNT(cases); i++) {
        mt_parquet_output columns[] = {{KEY, true, .values = &keys}, cases[i].column};
        mt_buffer out = {0};
        mt_err err;
        if (mt_parquet_write(columns, 2, 0, &out, &err) != MT_EPARAM ||
            !strstr(err.message, cases[i].cause) || out.size)
            fail_msg("%s", cases[i].cause);
        mt_buffer_free(&out);
    }
    mt_column_free(&keys);
}

static void test_writing_and_reading_append(void **state)
{
    (void)state;
    mt_buffer out = {0};
    mt_buffer_add(&out, "before", 6);
    write_three_keys(&out);
    mt_parquet *file;
    mt_err err;
    assert_int_equal(mt_parquet_open_bytes((mt_bytes){out.data + 6, out.size - 6}, &file, &err),
                     MT_OK);
    mt_column keys = three_keys(), narrow = mt_column_of_width(4);
    assert_int_equal(mt_parquet_read(file, 0, 0, 1, &keys, &err), MT_OK);
    assert_int_equal(keys.rows, 6);
    for (size_t row = 0; row < 3; row++) {
        assert_int_equal(mt_column_int(&keys, row + 3), mt_column_int(&keys, row));
        assert_int_equal(mt_column_is_null(&keys, row + 3), row == 1);
    }
    assert_int_equal(mt_parquet_read(file, 0, 0, 2, &keys, &err), MT_EINTERNAL);
    assert_int_equal(mt_parquet_read(file, 0, 0, 1, &narrow, &err), MT_EINTERNAL);
    mt_column_free(&keys);
    mt_parquet_close(file);
    mt_buffer_free(&out);
}

typedef struct {
    mt_store store;
    mt_store *inner;
    int reads_left;
} failing_store;

static mt_code read_or_fail(mt_store *store, const mt_object *object, const mt_range *ranges,
                            size_t count, void *out, mt_err *err)
{
    failing_store *self = (failing_store *)store;
    if (self->reads_left-- == 0)
        return mt_fail(err, MT_EIO, "%s: unreachable", object->address);
    return mt_store_read_ranges(self->inner, object, ranges, count, out, err);
}

static void test_a_failed_read_keeps_its_code(void **state)
{
    (void)state;
    static const struct mt_store_ops ops = {.read_ranges = read_or_fail};
    enum { TRAILER_ONLY = 8, READS = 3 }; /* The trailer, the footer and the chunk. */
    mt_buffer out = {0};
    write_three_keys(&out);
    mt_store *memory;
    mt_err err;
    assert_int_equal(mt_memory_store_open(&memory, &err), MT_OK);
    assert_int_equal(memory->ops->put(memory, "keys", mt_buffer_bytes(&out), &err), MT_OK);
    for (int allowed = 0; allowed <= READS; allowed++) {
        failing_store store = {{.ops = &ops}, memory, allowed};
        mt_column keys = mt_column_of_width(8);
        mt_parquet *file;
        mt_code rc = mt_parquet_open(&store.store, &(mt_object){"keys", "", .size = out.size},
                                     TRAILER_ONLY, &file, &err);
        if (!rc)
            rc = mt_parquet_read(file, 0, 0, 1, &keys, &err);
        assert_int_equal(rc, allowed < READS ? MT_EIO : MT_OK);
        mt_column_free(&keys);
        mt_parquet_close(file);
    }
    mt_store_close(memory);
    mt_buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_writer_refuses_what_it_cannot_store),
        cmocka_unit_test(test_writing_and_reading_append),
        cmocka_unit_test(test_a_failed_read_keeps_its_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
