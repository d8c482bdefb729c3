/* A Parquet file: its footer, its pages whole and around some rows, and its values as each type. */
#include "codec/parquet/parquet.h"
#include "files.h"
#include "model/column.h"
#include "segment/conversion.h"
#include "segment/vector_conversion.h"

enum { MOST_LEAVES = 16, MOST_GROUPS = 4, MOST_CONVERTED = 64, WIDEST = 4096 };

static const mt_type TYPES[] = {
    MT_NONE,          MT_BOOL,         MT_INT8,           MT_INT16,
    MT_INT32,         MT_INT64,        MT_FLOAT,          MT_DOUBLE,
    MT_VARCHAR,       MT_JSON,         MT_GEOMETRY,       MT_TIMESTAMPTZ,
    MT_BINARY_VECTOR, MT_FLOAT_VECTOR, MT_FLOAT16_VECTOR, MT_BFLOAT16_VECTOR,
    MT_SPARSE_VECTOR, MT_INT8_VECTOR};

/* Adopting uses up the stored column, so it gets a copy. */
static void adopt(const mt_field *field, const mt_parquet_leaf *leaf, const mt_column *stored,
                  size_t first, const mt_column *converted)
{
    mt_column copy, out;
    REQUIRE(mt_parquet_column_init(leaf, &copy) && mt_column_init(&out, field));
    REQUIRE(mt_column_add_rows(&copy, stored, first, converted->rows));
    if (mt_vectors_adopt(field, leaf, &copy, &out))
        REQUIRE(out.rows == converted->rows &&
                memcmp(out.data, converted->data, out.rows * out.width) == 0);
    mt_column_free(&copy);
    mt_column_free(&out);
}

static void convert(const mt_field *field, const mt_parquet_leaf *leaf, const mt_column *stored)
{
    bool as_stored, keeps_bounds;
    mt_err err;
    if (!fuzz_accepted(mt_conversion_match(field, leaf, &as_stored, &keeps_bounds, &err), &err))
        return;
    size_t first = stored->rows / 4, count = MT_MIN(stored->rows - first, (size_t)MOST_CONVERTED);
    mt_column out;
    REQUIRE(mt_column_init(&out, field));
    if (as_stored)
        REQUIRE(mt_column_add_rows(&out, stored, first, count));
    if (as_stored ||
        fuzz_accepted(mt_conversion_run(field, leaf, stored, first, count, &out, &err), &err)) {
        fuzz_touch_column(&out, count);
        fuzz_accepted(mt_conversion_check(field, leaf, &out, 0, &err), &err);
        adopt(field, leaf, stored, first, &out);
    }
    mt_column_free(&out);
}

static void convert_to_each_type(const mt_parquet_leaf *leaf, const mt_column *stored)
{
    for (size_t i = 0; stored->rows && i < MT_COUNT(TYPES); i++) {
        mt_type type = TYPES[i];
        mt_field field = {.name = "f", .external_field = "f", .type = type, .nullable = true};
        if (mt_type_is_vector(type) && type != MT_SPARSE_VECTOR) {
            field.dim = type == MT_BINARY_VECTOR ? 32 : 4;
        } else if (leaf->list_depth) {
            field.type = MT_ARRAY;
            field.element_type = type;
            if (type == MT_NONE || type > MT_VARCHAR)
                continue;
        }
        convert(&field, leaf, stored);
    }
}

static void require_same_row(const mt_column *a, size_t i, const mt_column *b, size_t j)
{
    REQUIRE(mt_column_is_null(a, i) == mt_column_is_null(b, j));
    if (!a->child) {
        REQUIRE(mt_bytes_equal(mt_column_bytes(a, i), mt_column_bytes(b, j)));
        return;
    }
    int64_t length = a->offsets[i + 1] - a->offsets[i];
    REQUIRE(length == b->offsets[j + 1] - b->offsets[j]);
    for (int64_t k = 0; k < length; k++)
        require_same_row(a->child, (size_t)(a->offsets[i] + k), b->child,
                         (size_t)(b->offsets[j] + k));
}

/* Later reads start from the marks that earlier ones left. `whole` is NULL if it was refused. */
static void read_around(const mt_parquet *file, size_t leaf, size_t group, const mt_column *whole)
{
    size_t start = mt_parquet_group_start(file, group),
           rows = mt_parquet_group_start(file, group + 1) - start, page_rows, at;
    mt_err err;
    fuzz_accepted(mt_parquet_page_rows(file, leaf, group, &page_rows, &err), &err);
    const size_t firsts[] = {rows / 2, rows - 1, 0};
    for (size_t i = 0; rows && i < MT_COUNT(firsts); i++) {
        size_t count = MT_MIN(rows - firsts[i], (size_t)3);
        mt_column part;
        REQUIRE(mt_parquet_column_init(mt_parquet_leaf_at(file, leaf), &part));
        if (fuzz_accepted(
                mt_parquet_read_around(file, leaf, group, firsts[i], count, &part, &at, &err),
                &err)) {
            REQUIRE(at + count <= part.rows);
            fuzz_touch_column(&part, part.rows);
            for (size_t row = 0; whole && row < count; row++)
                require_same_row(whole, start + firsts[i] + row, &part, at + row);
        }
        mt_column_free(&part);
    }
}

static void read_into_window(const mt_parquet *file, size_t leaf, const mt_column *whole)
{
    mt_column room = mt_column_of_width(whole->width);
    REQUIRE(mt_column_reserve(&room, whole->rows, 0));
    mt_column window = mt_column_window(&room, 0, whole->rows);
    mt_err err;
    if (fuzz_accepted(mt_parquet_read(file, leaf, 0, mt_parquet_group_count(file), &window, &err),
                      &err))
        REQUIRE(memcmp(room.data, whole->data, whole->rows * whole->width) == 0);
    mt_column_free(&room);
}

static void read_leaf(const mt_parquet *file, size_t index)
{
    const mt_parquet_leaf *leaf = mt_parquet_leaf_at(file, index);
    size_t groups = mt_parquet_group_count(file);
    fuzz_touch_string(leaf->name);
    fuzz_touch_string(mt_parquet_leaf_spell(leaf, (char[MT_LEAF_TEXT_SIZE]){0}));
    if (leaf->width > WIDEST) /* A null takes its full width, so a sound file can be huge. */
        return;
    mt_column whole;
    mt_err err;
    REQUIRE(mt_parquet_column_init(leaf, &whole));
    bool read = fuzz_accepted(mt_parquet_read(file, index, 0, groups, &whole, &err), &err);
    if (read) {
        fuzz_touch_column(&whole, mt_parquet_group_start(file, groups));
        convert_to_each_type(leaf, &whole);
        if (whole.layout == MT_LAYOUT_FIXED && whole.rows)
            read_into_window(file, index, &whole);
    }
    for (size_t group = 0; group < MT_MIN(groups, (size_t)MOST_GROUPS); group++) {
        mt_parquet_chunk chunk = mt_parquet_chunk_at(file, index, group);
        if (chunk.has_bounds) {
            fuzz_touch(chunk.min);
            fuzz_touch(chunk.max);
        }
        read_around(file, index, group, read ? &whole : NULL);
    }
    mt_column_free(&whole);
}

void fuzz(mt_bytes input)
{
    mt_object object;
    mt_store *store = fuzz_store_of(input, &object);
    mt_parquet *file;
    mt_err err;
    /* An arbitrary bit picks the way in, so that inputs stay plain Parquet files. */
    bool in_memory = input.size && input.data[input.size / 2] % 2;
    if (fuzz_accepted(in_memory ? mt_parquet_open_bytes(input, &file, &err)
                                : mt_parquet_open(store, &object, 0, &file, &err),
                      &err))
        for (size_t leaf = 0; leaf < MT_MIN(mt_parquet_leaf_count(file), (size_t)MOST_LEAVES);
             leaf++)
            read_leaf(file, leaf);
    mt_parquet_close(file);
    mt_store_close(store);
}
