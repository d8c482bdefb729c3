#include "server/rest/queries.h"

#include <stdlib.h>

#include "base/base64.h"
#include "base/json_string.h"
#include "base/text.h"

static float number_in(mt_body vector, json_object *json)
{
    if (json_object_is_type(json, json_type_double) || json_object_is_type(json, json_type_int))
        return (float)json_object_get_double(json);
    mt_body_refuse(vector, MT_EBODY, "must hold only numbers");
    return 0;
}

static mt_bytes float_vector(mt_body vector)
{
    size_t count = mt_body_count(vector);
    float *numbers = MT_NEW(vector.arena, float, count);
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = number_in(vector, json_object_array_get_idx(vector.json, i));
    return (mt_bytes){(const uint8_t *)numbers, count * sizeof *numbers};
}

static mt_bytes byte_vector(mt_body vector)
{
    size_t count = mt_body_count(vector);
    uint8_t *bytes = MT_NEW(vector.arena, uint8_t, count);
    for (size_t i = 0; bytes && i < count; i++) {
        json_object *json = json_object_array_get_idx(vector.json, i);
        int64_t byte = json_object_is_type(json, json_type_int) ? json_object_get_int64(json) : -1;
        if (byte < 0 || byte > UINT8_MAX)
            mt_body_refuse(vector, MT_EBODY, "must hold only bytes, from 0 to 255");
        bytes[i] = (uint8_t)byte;
    }
    return (mt_bytes){bytes, count};
}

static mt_bytes base64_vector(mt_body vector)
{
    mt_bytes bytes = {0};
    if (mt_body_is(vector, json_type_string) &&
        !mt_base64_decode(mt_json_text(vector.json), vector.arena, &bytes))
        mt_body_refuse(vector, MT_EBODY, "must be base64");
    return bytes;
}

static mt_sparse_entry sparse_entry(mt_body vector, const char *index_text, json_object *value)
{
    uint64_t index = 0;
    if (!mt_parse_uint64(index_text, &index) || index > UINT32_MAX)
        mt_body_refuse(vector, MT_EBODY, "must have indices that are 32-bit integers from 0 up");
    return (mt_sparse_entry){(uint32_t)index, number_in(vector, value)};
}

static int compare_entries(const void *a, const void *b)
{
    return MT_ORDER(((const mt_sparse_entry *)a)->index, ((const mt_sparse_entry *)b)->index);
}

static mt_bytes in_order(mt_sparse_entry *entries, size_t count)
{
    if (entries)
        qsort(entries, count, sizeof *entries, compare_entries);
    return (mt_bytes){(const uint8_t *)entries, count * sizeof *entries};
}

/* {"indices": [3, 7], "values": [0.5, 2]} */
static mt_bytes sparse_from_lists(mt_body vector)
{
    mt_body_expect(vector, "indices values", "");
    mt_body indices = mt_body_member(vector, "indices"), values = mt_body_member(vector, "values");
    size_t count = mt_body_count(indices);
    if (count != mt_body_count(values)) {
        mt_body_refuse(vector, MT_EPARAM, "must have as many indices as values");
        return (mt_bytes){0};
    }
    mt_sparse_entry *entries = MT_NEW(vector.arena, mt_sparse_entry, count);
    for (size_t i = 0; entries && i < count; i++)
        entries[i] =
            sparse_entry(vector, json_object_get_string(json_object_array_get_idx(indices.json, i)),
                         json_object_array_get_idx(values.json, i));
    return in_order(entries, count);
}

/* {"3": 0.5, "7": 2} */
static mt_bytes sparse_vector(mt_body vector)
{
    if (!mt_body_is(vector, json_type_object))
        return (mt_bytes){0};
    if (mt_body_member(vector, "indices").json)
        return sparse_from_lists(vector);
    mt_sparse_entry *entries =
        MT_NEW(vector.arena, mt_sparse_entry, (size_t)json_object_object_length(vector.json));
    if (!entries)
        return (mt_bytes){0};
    size_t count = 0;
    json_object_iter member;
    json_object_object_foreachC (vector.json, member) {
        entries[count++] = sparse_entry(vector, member.key, member.val);
    }
    return in_order(entries, count);
}

static mt_bytes text_query(mt_body text)
{
    mt_body_is(text, json_type_string);
    return mt_json_text(text.json);
}

typedef struct {
    mt_type type;
    mt_bytes (*read)(mt_body query);
} spelling;

/* A string is a text to search for, unless the field has no function and its rows are base64. */
static mt_code choose_spelling(const mt_schema *schema, const char *name, bool strings,
                               spelling *out, mt_err *err)
{
    const mt_field *field;
    *out = (spelling){MT_VARCHAR, text_query};
    mt_code rc = mt_schema_vector_field(schema, name, &field, err);
    if (rc) /* Among several vector fields, the search may find the one that takes texts. */
        return strings ? MT_OK : rc;
    bool packed = field->type != MT_FLOAT_VECTOR && field->type != MT_SPARSE_VECTOR;
    if (strings && packed && !field->function_output)
        *out = (spelling){field->type, base64_vector};
    else if (!strings)
        *out = field->type == MT_SPARSE_VECTOR   ? (spelling){MT_SPARSE_VECTOR, sparse_vector}
               : field->type == MT_BINARY_VECTOR ? (spelling){MT_BINARY_VECTOR, byte_vector}
                                                 : (spelling){MT_FLOAT_VECTOR, float_vector};
    return MT_OK;
}

mt_code mt_body_queries(mt_body list, const mt_schema *schema, mt_nearest *out, mt_err *err)
{
    size_t count = mt_body_count(list);
    if (!count)
        mt_body_refuse(list, MT_EREQUIRED, "is required");
    MT_TRY(mt_body_check(list, err));
    spelling chosen;
    bool strings = json_object_is_type(mt_body_item(list, 0).json, json_type_string);
    MT_TRY(choose_spelling(schema, out->field, strings, &chosen, err));
    mt_bytes *vectors = MT_NEW(list.arena, mt_bytes, count);
    for (size_t i = 0; vectors && i < count; i++)
        vectors[i] = chosen.read(mt_body_item(list, i));
    out->vectors = vectors;
    out->vector_type = chosen.type;
    out->count = count;
    return mt_body_check(list, err);
}

mt_code mt_body_check_query_count(mt_bytes text, mt_err *err)
{
    enum { IN_BODY = 1, IN_LEG = 3 }; /* At other depths, `data` may be a template. */
    mt_bytes name = {0};
    size_t depth = 0, counted_at = 0, count = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (c == '"') {
            size_t first = i + 1;
            i = mt_json_string_end(text, i, &(bool){0});
            name = (mt_bytes){text.data + first, i - first};
        } else if (c == ',') {
            count += depth == counted_at;
            name.size = 0;
        } else if (c == '[' || c == '{') {
            if (c == '[' && !counted_at && (depth == IN_BODY || depth == IN_LEG) &&
                mt_bytes_equal(name, mt_text("data"))) {
                counted_at = depth + 1;
                count = 1;
            }
            depth++;
        } else if ((c == ']' || c == '}') && depth && depth-- == counted_at) {
            if (count > MT_MAX_QUERIES)
                return mt_fail(err, MT_EPARAM,
                               "the number of query vectors (nq) must be in range [1, %d], not %zu",
                               MT_MAX_QUERIES, count);
            counted_at = 0;
        }
    }
    return MT_OK;
}
