#include "server/wire_columns.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

/* Rows of a column. */
typedef struct {
    const mt_column *column;
    size_t first, count;
} span;

static void *borrow(span rows)
{
    return rows.count ? rows.column->data + rows.first * rows.column->width : NULL;
}

/* For Bool, Int8, Int16 and Int32, which are all 32 bits in a message. */
static int32_t *widen(mt_call *call, span rows)
{
    int32_t *values = MT_NEW(&call->arena, int32_t, rows.count);
    for (size_t i = 0; values && i < rows.count; i++)
        values[i] = (int32_t)mt_column_int(rows.column, rows.first + i);
    return values;
}

static protobuf_c_boolean *validity(mt_call *call, span rows)
{
    protobuf_c_boolean *valid = MT_NEW(&call->arena, protobuf_c_boolean, rows.count);
    for (size_t i = 0; valid && i < rows.count; i++)
        valid[i] = !mt_column_is_null(rows.column, rows.first + i);
    return valid;
}

static Wire__Longs *longs(mt_call *call, span rows)
{
    Wire__Longs *out = WIRE_NEW(call, longs);
    out->data = borrow(rows);
    out->n_data = rows.count;
    return out;
}

static Wire__Strings *strings(mt_call *call, span rows)
{
    ProtobufCBinaryData *values = MT_NEW(&call->arena, ProtobufCBinaryData, rows.count);
    for (size_t i = 0; values && i < rows.count; i++)
        values[i] = mt_bytes_to_wire(mt_column_bytes(rows.column, rows.first + i));
    Wire__Strings *out = WIRE_NEW(call, strings);
    out->data = values;
    out->n_data = rows.count;
    return out;
}

/* Sets one of Scalars' lists of numbers. */
#define SET_NUMBERS(member, CASE, Type, name, values) \
    do {                                              \
        Type *list = WIRE_NEW(call, name);            \
        list->data = (values);                        \
        list->n_data = rows.count;                    \
        out->data_case = WIRE__SCALARS__DATA_##CASE;  \
        out->member = list;                           \
    } while (0)

static Wire__Scalars *scalars(mt_call *call, mt_type type, span rows)
{
    Wire__Scalars *out = WIRE_NEW(call, scalars);
    switch (type) {
    case MT_BOOL: SET_NUMBERS(bool_data, BOOL_DATA, Wire__Bools, bools, widen(call, rows)); break;
    case MT_INT8:
    case MT_INT16:
    case MT_INT32: SET_NUMBERS(int_data, INT_DATA, Wire__Ints, ints, widen(call, rows)); break;
    case MT_INT64: SET_NUMBERS(long_data, LONG_DATA, Wire__Longs, longs, borrow(rows)); break;
    case MT_FLOAT: SET_NUMBERS(float_data, FLOAT_DATA, Wire__Floats, floats, borrow(rows)); break;
    case MT_DOUBLE:
        SET_NUMBERS(double_data, DOUBLE_DATA, Wire__Doubles, doubles, borrow(rows));
        break;
    default:
        out->string_data = strings(call, rows);
        out->data_case = type == MT_JSON       ? WIRE__SCALARS__DATA_JSON_DATA
                         : type == MT_GEOMETRY ? WIRE__SCALARS__DATA_GEOMETRY_WKT_DATA
                                               : WIRE__SCALARS__DATA_STRING_DATA;
    }
    return out;
}

static span elements_of(span rows, size_t i)
{
    const int64_t *offsets = rows.column->offsets + rows.first + i;
    return (span){rows.column->child, (size_t)offsets[0], (size_t)(offsets[1] - offsets[0])};
}

/* Where elements may be null, a row lists the validity of all and the values of all. */
static Wire__Scalars *arrays(mt_call *call, const mt_field *field, span rows)
{
    Wire__Scalars **items = MT_NEW(&call->arena, Wire__Scalars *, rows.count);
    for (size_t i = 0; items && i < rows.count; i++) {
        span elements = elements_of(rows, i);
        items[i] = field->element ? arrays(call, field->element, elements)
                                  : scalars(call, field->element_type, elements);
        if (field->element_nullable || elements.column->valid) {
            items[i]->valid_data = validity(call, elements);
            items[i]->n_valid_data = elements.count;
        }
    }
    Wire__Arrays *list = WIRE_NEW(call, arrays);
    list->data = items;
    list->n_data = rows.count;
    list->element_type = (int32_t)field->element_type;
    Wire__Scalars *out = WIRE_NEW(call, scalars);
    out->data_case = WIRE__SCALARS__DATA_ARRAY_DATA;
    out->array_data = list;
    return out;
}

static Wire__SparseVectors *sparse_vectors(mt_call *call, const mt_column *column)
{
    Wire__SparseVectors *out = WIRE_NEW(call, sparse_vectors);
    for (size_t row = 0; row < column->rows; row++) {
        mt_bytes vector = mt_column_bytes(column, row);
        if (!mt_column_is_null(column, row))
            WIRE_ADD(call, out, contents, mt_bytes_to_wire(vector));
        if (vector.size) {
            mt_sparse_entry last;
            memcpy(&last, vector.data + vector.size - sizeof last, sizeof last);
            out->dim = MT_MAX(out->dim, (int64_t)last.index + 1);
        }
    }
    return out;
}

static ProtobufCBinaryData without_nulls(mt_call *call, span rows)
{
    const mt_column *column = rows.column;
    if (!column->valid)
        return (ProtobufCBinaryData){rows.count * column->width, borrow(rows)};
    ProtobufCBinaryData out = {0, mt_arena_alloc(&call->arena, rows.count, column->width)};
    for (size_t row = rows.first; out.data && row < rows.first + rows.count; row++) {
        if (!mt_column_is_null(column, row)) {
            memcpy(out.data + out.len, mt_column_bytes(column, row).data, column->width);
            out.len += column->width;
        }
    }
    return out;
}

/* Unlike scalars, null vectors take no room. */
static Wire__Vectors *vectors(mt_call *call, const mt_field *field, span rows)
{
    Wire__Vectors *out = WIRE_NEW(call, vectors);
    out->dim = (int64_t)field->dim;
    if (field->type == MT_SPARSE_VECTOR) {
        Wire__SparseVectors *sparse = sparse_vectors(call, rows.column);
        out->data_case = WIRE__VECTORS__DATA_SPARSE_FLOAT_VECTOR;
        out->dim = sparse->dim;
        out->sparse_float_vector = sparse;
    } else if (field->type == MT_FLOAT_VECTOR) {
        ProtobufCBinaryData bytes = without_nulls(call, rows);
        Wire__Floats *floats = WIRE_NEW(call, floats);
        floats->data = (float *)bytes.data;
        floats->n_data = bytes.len / sizeof(float);
        out->data_case = WIRE__VECTORS__DATA_FLOAT_VECTOR;
        out->float_vector = floats;
    } else {
        out->data_case = field->type == MT_BINARY_VECTOR     ? WIRE__VECTORS__DATA_BINARY_VECTOR
                         : field->type == MT_FLOAT16_VECTOR  ? WIRE__VECTORS__DATA_FLOAT16_VECTOR
                         : field->type == MT_BFLOAT16_VECTOR ? WIRE__VECTORS__DATA_BFLOAT16_VECTOR
                                                             : WIRE__VECTORS__DATA_INT8_VECTOR;
        out->binary_vector = without_nulls(call, rows);
    }
    return out;
}

static Wire__Vectors *vector_arrays(mt_call *call, const mt_field *field, span rows)
{
    mt_field element = mt_field_element(field);
    Wire__VectorArrays *list = WIRE_NEW(call, vector_arrays);
    for (size_t i = 0; i < rows.count; i++) {
        span elements = elements_of(rows, i);
        Wire__Vectors *item = vectors(call, &element, elements);
        if (field->element_nullable || elements.column->valid) {
            item->valid_data = validity(call, elements);
            item->n_valid_data = elements.count;
        }
        WIRE_ADD(call, list, data, item);
    }
    list->dim = (int64_t)field->dim;
    list->element_type = (int32_t)field->element_type;
    Wire__Vectors *out = WIRE_NEW(call, vectors);
    out->dim = (int64_t)field->dim;
    out->data_case = WIRE__VECTORS__DATA_VECTOR_ARRAY;
    out->vector_array = list;
    return out;
}

Wire__Column *mt_column_to_wire(mt_call *call, const mt_field *field, const mt_column *column)
{
    span rows = {column, 0, column->rows};
    Wire__Column *out = WIRE_NEW(call, column);
    out->type = (int32_t)field->type;
    out->field_name = field->parent ? mt_arena_text(&call->arena, mt_field_member_name(field))
                                    : (char *)field->name;
    out->field_id = field->id;
    out->is_dynamic = field->dynamic;
    if (field->nullable) {
        out->valid_data = validity(call, rows);
        out->n_valid_data = column->rows;
    }
    if (mt_type_is_vector(field->type) || field->type == MT_ARRAY_OF_VECTOR) {
        out->field_case = WIRE__COLUMN__FIELD_VECTORS;
        out->vectors =
            (field->type == MT_ARRAY_OF_VECTOR ? vector_arrays : vectors)(call, field, rows);
    } else {
        out->field_case = WIRE__COLUMN__FIELD_SCALARS;
        out->scalars =
            field->type == MT_ARRAY ? arrays(call, field, rows) : scalars(call, field->type, rows);
    }
    return out;
}

static Wire__Column *struct_arrays(mt_call *call, const mt_field *fields, const mt_column *columns,
                                   size_t count)
{
    enum { ARRAY_OF_STRUCT = 200 };
    Wire__Members *members = WIRE_NEW(call, members);
    for (size_t i = 0; i < count; i++)
        WIRE_ADD(call, members, fields, mt_column_to_wire(call, &fields[i], &columns[i]));
    Wire__Column *out = WIRE_NEW(call, column);
    out->type = ARRAY_OF_STRUCT;
    out->field_name = (char *)fields->parent;
    out->field_case = WIRE__COLUMN__FIELD_STRUCT_ARRAYS;
    out->struct_arrays = members;
    return out;
}

/* Clients expect dynamic keys inside the dynamic field, where a row that lacks one has none. */
static Wire__Column *dynamic_keys(mt_call *call, const mt_result_info *info, const mt_batch *batch,
                                  int64_t id)
{
    mt_buffer text = {0};
    int64_t *ends = MT_NEW(&call->arena, int64_t, batch->rows + 1);
    for (size_t row = 0; ends && row < batch->rows; ends[++row] = (int64_t)text.size) {
        mt_buffer_add_byte(&text, '{');
        for (size_t f = 0, members = 0; f < info->field_count; f++) {
            if (!info->fields[f].dynamic_key || mt_column_is_null(&batch->columns[f], row))
                continue;
            mt_bytes value = mt_column_bytes(&batch->columns[f], row);
            mt_buffer_add(&text, ",", members++ > 0);
            mt_json_quote(mt_text(info->fields[f].name), &text);
            mt_buffer_add_byte(&text, ':');
            mt_buffer_add(&text, value.data, value.size);
        }
        mt_buffer_add_byte(&text, '}');
    }
    mt_column objects = {MT_LAYOUT_BYTES, .offsets = ends,
                         (uint8_t *)mt_arena_text(&call->arena, mt_buffer_bytes(&text))};
    objects.rows = (call->arena.failed |= text.failed) ? 0 : batch->rows;
    mt_buffer_free(&text);
    return mt_column_to_wire(call, &(mt_field){id, "$meta", .type = MT_JSON, .dynamic = true},
                             &objects);
}

mt_wire_fields mt_fields_to_wire(mt_call *call, const mt_result_info *info, const mt_batch *batch)
{
    mt_wire_fields fields = {0};
    const mt_field *key = NULL;
    bool has_dynamic = false;
    for (size_t f = 0, run; f < info->field_count; f += run) {
        const mt_field *field = &info->fields[f];
        run = mt_field_run(field, info->field_count - f);
        has_dynamic |= field->dynamic;
        key = field->dynamic_key ? field : key;
        WIRE_ADD(call, &fields, names, (char *)(field->parent ? field->parent : field->name));
        if (!field->dynamic_key)
            WIRE_ADD(call, &fields, columns,
                     field->parent ? struct_arrays(call, field, batch->columns + f, run)
                                   : mt_column_to_wire(call, field, batch->columns + f));
    }
    if (key && !has_dynamic)
        WIRE_ADD(call, &fields, columns, dynamic_keys(call, info, batch, key->id));
    return fields;
}

Wire__Keys *mt_keys_to_wire(mt_call *call, const mt_column *keys)
{
    span rows = {keys, 0, keys->rows};
    Wire__Keys *out = WIRE_NEW(call, keys);
    if (keys->layout == MT_LAYOUT_FIXED) {
        out->id_field_case = WIRE__KEYS__ID_FIELD_INT_ID;
        out->int_id = longs(call, rows);
    } else {
        out->id_field_case = WIRE__KEYS__ID_FIELD_STR_ID;
        out->str_id = strings(call, rows);
    }
    return out;
}
