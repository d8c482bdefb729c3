#include "model/schema_json.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/base64.h"
#include "base/c_locale.h"
#include "base/text.h"
#include "model/protojson.h"
#include "model/schema.h"
#include "model/type.h"

enum { UNKNOWN_TYPE = 999 };

static const struct {
    const char *key;
    size_t offset;
} flags[] = {
    {"is_primary_key", offsetof(mt_field, primary)},
    {"autoID", offsetof(mt_field, auto_id)},
    {"nullable", offsetof(mt_field, nullable)},
    {"element_nullable", offsetof(mt_field, element_nullable)},
    {"is_dynamic", offsetof(mt_field, dynamic)},
    {"is_partition_key", offsetof(mt_field, partition_key)},
    {"is_clustering_key", offsetof(mt_field, clustering_key)},
    {"is_function_output", offsetof(mt_field, function_output)},
};

static mt_type read_type(mt_protojson *reader, json_object *field, const char *key)
{
    json_object *value = mt_json_member(field, key);
    if (!json_object_is_type(value, json_type_string)) {
        int64_t number = mt_protojson_int(reader, field, key);
        return (mt_type)(number >= 0 && number < UNKNOWN_TYPE ? number : UNKNOWN_TYPE);
    }
    mt_type type;
    if (mt_type_parse(json_object_get_string(value), &type))
        return type;
    return strcmp(json_object_get_string(value), "None") == 0 ? MT_NONE : (mt_type)UNKNOWN_TYPE;
}

static mt_value read_default(mt_protojson *reader, json_object *holder)
{
    static const char *const integers[] = {"int_data", "long_data", "timestamptz_data"};
    static const char *const reals[] = {"float_data", "double_data"};
    json_object *value;
    if (mt_json_member(holder, "bool_data"))
        return (mt_value){MT_VALUE_BOOL, .boolean = mt_protojson_bool(reader, holder, "bool_data")};
    for (size_t i = 0; i < MT_COUNT(integers); i++)
        if (mt_json_member(holder, integers[i]))
            return (mt_value){MT_VALUE_INT,
                              .integer = mt_protojson_int(reader, holder, integers[i])};
    for (size_t i = 0; i < MT_COUNT(reals); i++) {
        if (!(value = mt_json_member(holder, reals[i])))
            continue;
        const char *text = json_object_get_string(value); /* "NaN" and the like are strings. */
        char *end = NULL;
        double real = text ? mt_strtod(text, &end) : 0;
        if (!end || end == text || *end)
            mt_protojson_reject(reader, reals[i], "a number");
        return (mt_value){MT_VALUE_REAL, .real = real};
    }
    mt_value text = {.kind = MT_VALUE_TEXT};
    if ((value = mt_json_member(holder, "string_data"))) {
        if (!json_object_is_type(value, json_type_string))
            mt_protojson_reject(reader, "string_data", "a string");
        text.text = mt_json_text(value);
        text.text.data = (const uint8_t *)mt_arena_text(reader->arena, text.text);
        return text;
    }
    if ((value = mt_json_member(holder, "bytes_data"))) {
        if (!mt_base64_decode(mt_json_text(value), reader->arena, &text.text))
            mt_protojson_reject(reader, "bytes_data", "base64");
        return text;
    }
    return (mt_value){.kind = MT_VALUE_NULL};
}

/* A type schema that is an array. NULL if it is none, or nests too deep to be read. */
static const mt_field *read_inner_array(mt_protojson *reader, json_object *json, const char *name,
                                        int depth)
{
    json_object *inside = mt_json_member(json, "array_element");
    mt_field *array =
        inside && depth < MT_MAX_ARRAY_DEPTH ? MT_NEW(reader->arena, mt_field, 1) : NULL;
    if (array)
        *array = (mt_field){.name = name,
                            .type = MT_ARRAY,
                            .element_type = mt_json_member(inside, "array_element")
                                                ? MT_ARRAY
                                                : read_type(reader, inside, "leaf_type"),
                            .type_params = mt_protojson_pairs(reader, json, "type_params"),
                            .nullable = mt_protojson_bool(reader, json, "nullable"),
                            .element_nullable = mt_protojson_bool(reader, inside, "nullable"),
                            .element = read_inner_array(reader, inside, name, depth + 1)};
    return array;
}

static mt_code read_fields(mt_protojson *reader, json_object *owner, const mt_field **out,
                           size_t *out_count, mt_err *err)
{
    json_object *list;
    size_t count = mt_protojson_list(reader, owner, "fields", &list);
    if (count > MT_MAX_FIELDS)
        return mt_fail(err, MT_ETOOLARGE, "more than %d fields", MT_MAX_FIELDS);
    mt_field *fields = MT_NEW(reader->arena, mt_field, count);
    *out = fields;
    for (size_t i = 0; fields && i < count; i++) {
        json_object *json = json_object_array_get_idx(list, i);
        mt_field field = {
            .id = mt_protojson_int(reader, json, "fieldID"),
            .name = mt_protojson_string(reader, json, "name"),
            .description = mt_protojson_string(reader, json, "description"),
            .external_field = mt_protojson_string(reader, json, "external_field"),
            .type = read_type(reader, json, "data_type"),
            .element_type = read_type(reader, json, "element_type"),
            .type_params = mt_protojson_pairs(reader, json, "type_params"),
            .default_value = read_default(reader, mt_json_member(json, "default_value")),
        };
        for (size_t f = 0; f < MT_COUNT(flags); f++)
            *((bool *)&field + flags[f].offset) = mt_protojson_bool(reader, json, flags[f].key);
        if (field.type == MT_ARRAY && field.element_type == MT_ARRAY)
            field.element = read_inner_array(
                reader, mt_json_member(mt_json_member(json, "type_schema"), "array_element"),
                field.name, 1);
        if (mt_protojson_check(reader, err))
            return mt_wrap(err, "field %s", field.name);
        if (field.id >= MT_FIRST_USER_FIELD_ID) {
            MT_TRY(mt_field_set_dim(&field, err));
            fields[(*out_count)++] = field;
        } else if (strcmp(field.name, "RowID") != 0 && strcmp(field.name, "Timestamp") != 0) {
            return mt_fail(err, MT_ECORRUPT, "field %s has no valid fieldID", field.name);
        }
    }
    return mt_protojson_check(reader, err);
}

/* Early builds did not put the struct's name into its members'. */
static mt_code read_struct(mt_protojson *reader, json_object *json, mt_struct_field *out,
                           mt_err *err)
{
    *out = (mt_struct_field){mt_protojson_int(reader, json, "fieldID"),
                             mt_protojson_string(reader, json, "name"),
                             .description = mt_protojson_string(reader, json, "description"),
                             mt_protojson_pairs(reader, json, "type_params"),
                             mt_protojson_bool(reader, json, "nullable")};
    MT_TRY(read_fields(reader, json, &out->members, &out->member_count, err));
    for (mt_field *member = (mt_field *)out->members; member < out->members + out->member_count;
         member++) {
        if (member->type != MT_ARRAY && member->type != MT_ARRAY_OF_VECTOR)
            return mt_fail(err, MT_ECORRUPT, "the member %s of %s is no array", member->name,
                           out->name);
        if (!mt_starts_with(member->name, out->name) || member->name[strlen(out->name)] != '[' ||
            member->name[strlen(member->name) - 1] != ']')
            member->name = mt_arena_format(reader->arena, "%s[%s]", out->name, member->name);
        member->parent = out->name;
        member->nullable |= out->nullable;
    }
    return mt_protojson_check(reader, err);
}

static mt_names read_names(mt_protojson *reader, json_object *message, const char *key)
{
    json_object *list;
    size_t count = mt_protojson_list(reader, message, key, &list);
    const char **names = MT_NEW(reader->arena, const char *, count);
    for (size_t i = 0; names && i < count; i++)
        names[i] = mt_arena_text(reader->arena, mt_json_text(json_object_array_get_idx(list, i)));
    return (mt_names){names, reader->arena->failed ? 0 : count};
}

static mt_function read_function(mt_protojson *reader, json_object *json)
{
    json_object *type = mt_json_member(json, "type");
    int64_t number =
        json_object_is_type(type, json_type_string)
            ? mt_word_place("Unknown BM25 TextEmbedding Rerank MinHash", mt_json_text(type))
            : mt_protojson_int(reader, json, "type");
    mt_function function = {mt_protojson_int(reader, json, "id"),
                            mt_protojson_string(reader, json, "name"),
                            mt_protojson_string(reader, json, "description"),
                            number >= 0 && number <= MT_FUNCTION_MINHASH ? (mt_function_type)number
                                                                         : MT_FUNCTION_UNKNOWN,
                            read_names(reader, json, "input_field_names"),
                            read_names(reader, json, "output_field_names"),
                            mt_protojson_pairs(reader, json, "params")};
    return reader->arena->failed ? function : mt_function_copy(reader->arena, &function);
}

mt_code mt_schema_from_json(json_object *json, mt_arena *arena, mt_schema *out, mt_err *err)
{
    mt_protojson reader = {.arena = arena};
    *out = (mt_schema){
        .name = mt_protojson_string(&reader, json, "name"),
        .description = mt_protojson_string(&reader, json, "description"),
        .enable_dynamic_field = mt_protojson_bool(&reader, json, "enable_dynamic_field"),
        .enable_namespace = mt_protojson_bool(&reader, json, "enable_namespace"),
    };
    MT_TRY(read_fields(&reader, json, &out->fields, &out->field_count, err));

    json_object *list;
    out->struct_count = mt_protojson_list(&reader, json, "struct_array_fields", &list);
    mt_struct_field *structs = MT_NEW(arena, mt_struct_field, out->struct_count);
    for (size_t i = 0; structs && i < out->struct_count; i++)
        MT_TRY(read_struct(&reader, json_object_array_get_idx(list, i), &structs[i], err));
    out->structs = structs;

    out->function_count = mt_protojson_list(&reader, json, "functions", &list);
    mt_function *functions = MT_NEW(arena, mt_function, out->function_count);
    for (size_t i = 0; functions && i < out->function_count; i++)
        functions[i] = read_function(&reader, json_object_array_get_idx(list, i));
    out->functions = functions;
    return mt_protojson_check(&reader, err);
}

static void write_member(mt_buffer *out, const char *prefix, const char *key, const char *value)
{
    mt_buffer_format(out, "%s\"%s\":", prefix, key);
    mt_json_quote(mt_text(value), out);
}

void mt_pairs_to_json(mt_pairs pairs, mt_buffer *out)
{
    mt_buffer_format(out, "[");
    for (size_t i = 0; i < pairs.count; i++) {
        write_member(out, i ? ",{" : "{", "key", pairs.items[i].key);
        write_member(out, ",", "value", pairs.items[i].value);
        mt_buffer_format(out, "}");
    }
    mt_buffer_format(out, "]");
}

static void write_default(mt_value value, mt_buffer *out)
{
    mt_buffer_format(out, ",\"default_value\":{");
    if (value.kind == MT_VALUE_BOOL) {
        mt_buffer_format(out, "\"bool_data\":%s", value.boolean ? "true" : "false");
    } else if (value.kind == MT_VALUE_INT) {
        mt_buffer_format(out, "\"long_data\":\"%" PRId64 "\"", value.integer);
    } else if (value.kind == MT_VALUE_REAL) {
        mt_buffer_format(out, "\"double_data\":\"%.17g\"", value.real);
    } else if (value.kind == MT_VALUE_TEXT) {
        mt_buffer_format(out, "\"string_data\":");
        mt_json_quote(value.text, out);
    }
    mt_buffer_format(out, "}");
}

static void write_type_schema(const mt_field *field, mt_buffer *out)
{
    mt_buffer_format(out, "{\"nullable\":%s,\"type_params\":", field->nullable ? "true" : "false");
    mt_pairs_to_json(field->type_params, out);
    if (field->type == MT_ARRAY) {
        mt_field element = mt_field_element(field);
        mt_buffer_format(out, ",\"array_element\":");
        write_type_schema(&element, out);
    } else {
        mt_buffer_format(out, ",\"leaf_type\":%d", field->type);
    }
    mt_buffer_format(out, "}");
}

static void write_fields(const mt_field *fields, size_t count, mt_buffer *out)
{
    mt_buffer_format(out, ",\"fields\":[");
    for (const mt_field *field = fields; field < fields + count; field++) {
        write_member(out, field > fields ? ",{" : "{", "name", field->name);
        write_member(out, ",", "description", field->description);
        write_member(out, ",", "external_field", field->external_field);
        mt_buffer_format(out,
                         ",\"fieldID\":\"%" PRId64
                         "\",\"data_type\":%d,\"element_type\":%d,\"type_params\":",
                         field->id, field->type, field->element_type);
        mt_pairs_to_json(field->type_params, out);
        write_default(field->default_value, out);
        if (field->element) {
            mt_buffer_format(out, ",\"type_schema\":");
            write_type_schema(field, out);
        }
        for (size_t f = 0; f < MT_COUNT(flags); f++)
            if (*((const bool *)field + flags[f].offset))
                mt_buffer_format(out, ",\"%s\":true", flags[f].key);
        mt_buffer_format(out, "}");
    }
    mt_buffer_format(out, "]");
}

static void write_names(const char *key, mt_names names, mt_buffer *out)
{
    mt_buffer_format(out, ",\"%s\":[", key);
    for (size_t i = 0; i < names.count; i++) {
        mt_buffer_format(out, "%s", i ? "," : "");
        mt_json_quote(mt_text(names.items[i]), out);
    }
    mt_buffer_format(out, "]");
}

static void write_function(const char *prefix, const mt_function *function, mt_buffer *out)
{
    write_member(out, prefix, "name", function->name);
    write_member(out, ",", "description", function->description);
    write_names("input_field_names", function->inputs, out);
    write_names("output_field_names", function->outputs, out);
    mt_buffer_format(out, ",\"id\":\"%" PRId64 "\",\"type\":%d,\"params\":", function->id,
                     function->type);
    mt_pairs_to_json(function->params, out);
    mt_buffer_format(out, "}");
}

void mt_schema_to_json(const mt_schema *schema, mt_buffer *out)
{
    write_member(out, "{", "name", schema->name);
    write_member(out, ",", "description", schema->description);
    write_fields(schema->fields, schema->field_count, out);
    mt_buffer_format(
        out, ",\"enable_dynamic_field\":%s,\"enable_namespace\":%s,\"struct_array_fields\":[",
        schema->enable_dynamic_field ? "true" : "false",
        schema->enable_namespace ? "true" : "false");
    for (size_t i = 0; i < schema->struct_count; i++) {
        write_member(out, i ? ",{" : "{", "name", schema->structs[i].name);
        write_fields(schema->structs[i].members, schema->structs[i].member_count, out);
        write_member(out, ",", "description", schema->structs[i].description);
        mt_buffer_format(out, ",\"fieldID\":\"%" PRId64 "\",\"nullable\":%s,\"type_params\":",
                         schema->structs[i].id, schema->structs[i].nullable ? "true" : "false");
        mt_pairs_to_json(schema->structs[i].type_params, out);
        mt_buffer_format(out, "}");
    }
    mt_buffer_format(out, "],\"functions\":[");
    for (size_t i = 0; i < schema->function_count; i++)
        write_function(i ? ",{" : "{", &schema->functions[i], out);
    mt_buffer_format(out, "]}");
}
