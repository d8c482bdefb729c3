/* Runs filters over a table, for the Python tests. Every line in and out is JSON.
 *
 * The first line in is {"fields": [{"name", "type", "element", "primary", "dynamic", "values"}]}.
 * A JSON value is given as its text, and a Geometry as WKT. Each further line is
 * {"filter", "templates", "timezone"}, and is answered by {"rows": "0110", "keys": [...]} or by
 * {"code", "error"}.
 *
 * Each filter runs on the whole table, and again on a slice with some rows deselected. The program
 * stops if the two disagree, unless the request has "random": true. */
#include <stdio.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/json.h"
#include "base/text.h"
#include "filter/filter.h"
#include "model/column.h"
#include "model/geometry.h"
#include "model/type.h"

enum { MOST_FIELDS = 32, SLICE_START = 8 };

static mt_field fields[MOST_FIELDS];
static mt_column *columns;
static mt_schema schema = {.fields = fields};

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "run_filters: %s\n", what);
        abort();
    }
}

static void *allocate(mt_arena *arena, size_t count, size_t size)
{
    void *memory = mt_arena_alloc(arena, count, size);
    require(memory, "out of memory");
    return memory;
}

static bool add_geometry(mt_column *column, mt_bytes wkt)
{
    mt_buffer wkb = {0};
    mt_err err;
    bool added =
        !mt_geometry_from_text(wkt, &wkb, &err) && mt_column_add(column, mt_buffer_bytes(&wkb));
    mt_buffer_free(&wkb);
    return added;
}

static bool add_value(mt_column *column, mt_type type, mt_type element, json_object *value)
{
    if (!value)
        return mt_column_add_null(column);
    if (type == MT_ARRAY) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            if (!add_value(column->child, element, MT_NONE, json_object_array_get_idx(value, i)))
                return false;
        return mt_column_end_list(column);
    }
    if (type == MT_GEOMETRY)
        return add_geometry(column, mt_json_text(value));
    if (column->layout == MT_LAYOUT_BYTES)
        return mt_column_add(column, mt_json_text(value));
    if (!mt_type_is_real(type))
        return mt_column_add_int(column, json_object_get_int64(value));
    double wide = json_object_get_double(value);
    float narrow = (float)wide;
    const void *bytes = type == MT_FLOAT ? (const void *)&narrow : (const void *)&wide;
    return mt_column_add(column, (mt_bytes){bytes, column->width});
}

static const char *string_member(json_object *object, const char *key)
{
    return json_object_get_string(mt_json_member(object, key));
}

static void add_field(json_object *given)
{
    require(schema.field_count < MOST_FIELDS, "too many fields");
    mt_column *column = &columns[schema.field_count];
    mt_field *field = &fields[schema.field_count++];
    const char *element = string_member(given, "element");
    *field = (mt_field){.name = string_member(given, "name"),
                        .primary = json_object_get_boolean(mt_json_member(given, "primary")),
                        .dynamic = json_object_get_boolean(mt_json_member(given, "dynamic"))};
    require(mt_type_parse(string_member(given, "type"), &field->type) &&
                (!element || mt_type_parse(element, &field->element_type)) &&
                mt_column_init(column, field),
            "bad field");
    json_object *values = mt_json_member(given, "values");
    for (size_t i = 0; i < json_object_array_length(values); i++)
        require(add_value(column, field->type, field->element_type,
                          json_object_array_get_idx(values, i)),
                "bad value");
}

static mt_value to_value(json_object *json, mt_arena *arena)
{
    switch (json_object_get_type(json)) {
    case json_type_boolean:
        return (mt_value){.kind = MT_VALUE_BOOL, .boolean = json_object_get_boolean(json)};
    case json_type_int:
        return (mt_value){.kind = MT_VALUE_INT, .integer = json_object_get_int64(json)};
    case json_type_double:
        return (mt_value){.kind = MT_VALUE_REAL, .real = json_object_get_double(json)};
    case json_type_string: return (mt_value){.kind = MT_VALUE_TEXT, .text = mt_json_text(json)};
    case json_type_array: {
        size_t count = json_object_array_length(json);
        mt_value *items = allocate(arena, count, sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = to_value(json_object_array_get_idx(json, i), arena);
        return (mt_value){.kind = MT_VALUE_LIST, .list = {items, count}};
    }
    default: return (mt_value){.kind = MT_VALUE_NULL};
    }
}

static mt_code compile(json_object *request, mt_filter **out, mt_err *err)
{
    mt_arena arena = {0};
    mt_filter_scope scope = {.schema = &schema, .timezone = string_member(request, "timezone")};
    json_object *given = mt_json_member(request, "templates");
    if (given) {
        mt_template *templates =
            allocate(&arena, (size_t)json_object_object_length(given), sizeof *templates);
        json_object_iter entry;
        json_object_object_foreachC (given, entry) {
            templates[scope.template_count++] =
                (mt_template){entry.key, to_value(entry.val, &arena)};
        }
        scope.templates = templates;
    }
    mt_code code =
        mt_filter_compile(mt_json_text(mt_json_member(request, "filter")), &scope, out, err);
    mt_arena_release(&arena);
    return code;
}

/* Lets a sanitizer see any read past the last byte. */
static uint8_t *copy_to_end_of_block(const uint8_t *bytes, size_t size, mt_arena *arena)
{
    size_t units = size / sizeof(max_align_t) + 1;
    uint8_t *block = allocate(arena, units, sizeof(max_align_t));
    return memcpy(block + units * sizeof(max_align_t) - size, bytes, size);
}

static mt_code run_from(const mt_filter *filter, size_t first, uint64_t *selected, mt_arena *arena,
                        mt_err *err)
{
    const mt_field *const *used;
    size_t count = mt_filter_fields(filter, &used), rows = columns[0].rows - first;
    mt_column *slices = allocate(arena, count, sizeof *slices);
    for (size_t i = 0; i < count; i++) {
        slices[i] = mt_column_slice(&columns[used[i] - fields], first, rows);
        if (slices[i].valid)
            slices[i].valid = copy_to_end_of_block(slices[i].valid, (rows + 7) / 8, arena);
    }
    return mt_filter_run(filter, slices, rows, selected, err);
}

static bool starts_selected(size_t row)
{
    return row % 3 != 0 && row / 64 != 1;
}

static void check_slice(const mt_filter *filter, const uint64_t *whole, mt_arena *arena)
{
    size_t rows = columns[0].rows - SLICE_START;
    uint64_t *selected = allocate(arena, mt_bits_words(rows), sizeof *selected);
    for (size_t row = 0; row < rows; row++)
        if (starts_selected(row))
            mt_bits_set(selected, row);
    mt_err err;
    require(!run_from(filter, SLICE_START, selected, arena, &err), "the slice fails");
    for (size_t row = 0; row < 64 * mt_bits_words(rows); row++)
        require(mt_bits_get(selected, row) ==
                    (row < rows && starts_selected(row) && mt_bits_get(whole, SLICE_START + row)),
                "the slice disagrees with the whole");
}

static json_object *describe_keys(const mt_filter *filter)
{
    const mt_value *keys;
    size_t count;
    if (!mt_filter_keys(filter, &keys, &count))
        return NULL;
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < count; i++)
        json_object_array_add(list,
                              keys[i].kind == MT_VALUE_INT
                                  ? json_object_new_int64(keys[i].integer)
                                  : json_object_new_string_len((const char *)keys[i].text.data,
                                                               (int)keys[i].text.size));
    return list;
}

static mt_code run(const mt_filter *filter, bool random, json_object *answer, mt_arena *arena,
                   mt_err *err)
{
    size_t rows = columns[0].rows;
    uint64_t *selected = allocate(arena, mt_bits_words(rows), sizeof *selected);
    mt_bits_fill(selected, rows);
    MT_TRY(run_from(filter, 0, selected, arena, err));
    if (rows > SLICE_START && !random)
        check_slice(filter, selected, arena);
    char *digits = allocate(arena, rows + 1, 1);
    for (size_t row = 0; row < rows; row++)
        digits[row] = mt_bits_get(selected, row) ? '1' : '0';
    json_object_object_add(answer, "rows", json_object_new_string(digits));
    json_object_object_add(answer, "keys", describe_keys(filter));
    return MT_OK;
}

/* Releases the request before the filter runs, which shows anything that the filter borrowed. */
static void answer_request(json_object *request)
{
    json_object *answer = json_object_new_object();
    mt_arena arena = {0};
    mt_filter *filter;
    mt_err err;
    mt_code code = compile(request, &filter, &err);
    bool random = json_object_get_boolean(mt_json_member(request, "random"));
    json_object_put(request);
    if (code || run(filter, random, answer, &arena, &err)) {
        json_object_object_add(answer, "code", json_object_new_int(err.code));
        json_object_object_add(answer, "error", json_object_new_string(err.message));
    }
    puts(mt_json_print(answer));
    json_object_put(answer);
    mt_filter_free(filter);
    mt_arena_release(&arena);
}

static json_object *read_line(void)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size = getline(&line, &capacity, stdin);
    json_object *json = NULL;
    mt_err err;
    if (size > 0)
        require(!mt_json_parse((mt_bytes){(uint8_t *)line, (size_t)size}, &json, &err), "bad JSON");
    free(line);
    return json;
}

int main(void)
{
    mt_arena arena = {0};
    columns = allocate(&arena, MOST_FIELDS, sizeof *columns);
    json_object *table = read_line(), *given = mt_json_member(table, "fields");
    for (size_t i = 0; i < json_object_array_length(given); i++)
        add_field(json_object_array_get_idx(given, i));
    for (json_object *request; (request = read_line());)
        answer_request(request);
    for (size_t i = 0; i < schema.field_count; i++)
        mt_column_free(&columns[i]);
    json_object_put(table);
    mt_arena_release(&arena);
    return 0;
}
