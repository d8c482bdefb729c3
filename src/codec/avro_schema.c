#include "codec/avro_schema.h"

#include "base/json.h"
#include "base/text.h"

enum { MAX_NAMED_TYPES = 1024 };

typedef struct {
    mt_arena *arena;
    size_t named_count;
    struct {
        const char *name; /* Without its namespace. */
        const mt_avro_type *type;
    } named[MAX_NAMED_TYPES];
} compiler;

static mt_code compile(compiler *c, json_object *json, const mt_avro_type **out, mt_err *err);

static const char *string_member(json_object *json, const char *key)
{
    mt_bytes text = mt_json_text(mt_json_member(json, key));
    return text.size ? (const char *)text.data : "";
}

static const char *short_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static mt_code look_up(const compiler *c, const char *name, const mt_avro_type **out, mt_err *err)
{
    static const struct {
        const char *name;
        mt_avro_type type;
    } primitives[] = {
        {"null", {.kind = MT_AVRO_TYPE_NULL}},
        {"boolean", {.kind = MT_AVRO_TYPE_BOOLEAN}},
        {"int", {.kind = MT_AVRO_TYPE_VARINT}},
        {"long", {.kind = MT_AVRO_TYPE_VARINT}},
        {"float", {.kind = MT_AVRO_TYPE_FIXED, .size = 4}},
        {"double", {.kind = MT_AVRO_TYPE_FIXED, .size = 8}},
        {"bytes", {.kind = MT_AVRO_TYPE_BYTES}},
        {"string", {.kind = MT_AVRO_TYPE_BYTES}},
    };
    *out = NULL;
    for (size_t i = 0; !*out && i < MT_COUNT(primitives); i++)
        if (strcmp(primitives[i].name, name) == 0)
            *out = &primitives[i].type;
    for (size_t i = c->named_count; !*out && i-- > 0;)
        if (strcmp(c->named[i].name, short_name(name)) == 0)
            *out = c->named[i].type;
    return *out ? MT_OK : mt_fail(err, MT_ECORRUPT, "unknown type \"%.200s\"", name);
}

/* The fields of a record, the branches of a union, or the one item type of an array or map. */
static mt_code compile_children(compiler *c, json_object *json, mt_avro_type *type, mt_err *err)
{
    bool several = type->kind == MT_AVRO_TYPE_RECORD || type->kind == MT_AVRO_TYPE_UNION;
    if (several && !json_object_is_type(json, json_type_array))
        return mt_fail(err, MT_ECORRUPT, "a record has no fields");
    type->size = several ? json_object_array_length(json) : 1;
    type->children = MT_NEW(c->arena, const mt_avro_type *, type->size);
    type->names = MT_NEW(c->arena, const char *, type->size);
    if (!type->children || !type->names)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < type->size; i++) {
        json_object *child = several ? json_object_array_get_idx(json, i) : json;
        if (type->kind == MT_AVRO_TYPE_RECORD) {
            type->names[i] = mt_arena_string(c->arena, string_member(child, "name"));
            child = mt_json_member(child, "type");
        }
        MT_TRY(compile(c, child, &type->children[i], err));
    }
    return mt_arena_check(c->arena, err);
}

static mt_code compile(compiler *c, json_object *json, const mt_avro_type **out, mt_err *err)
{
    if (json_object_is_type(json, json_type_string))
        return look_up(c, json_object_get_string(json), out, err);
    mt_avro_type *type = MT_NEW(c->arena, mt_avro_type, 1);
    if (!(*out = type))
        return mt_out_of_memory(err);
    if (json_object_is_type(json, json_type_array)) {
        type->kind = MT_AVRO_TYPE_UNION;
        return compile_children(c, json, type, err);
    }
    const char *kind = string_member(json, "type");
    if (strcmp(kind, "array") == 0 || strcmp(kind, "map") == 0) {
        type->kind = *kind == 'a' ? MT_AVRO_TYPE_ARRAY : MT_AVRO_TYPE_MAP;
        return compile_children(c, mt_json_member(json, *kind == 'a' ? "items" : "values"), type,
                                err);
    }
    if (strcmp(kind, "record") != 0 && strcmp(kind, "enum") != 0 && strcmp(kind, "fixed") != 0)
        return look_up(c, kind, out, err);

    if (c->named_count == MAX_NAMED_TYPES)
        return mt_fail(err, MT_ETOOLARGE, "more than %d named types", MAX_NAMED_TYPES);
    c->named[c->named_count].name = short_name(string_member(json, "name"));
    c->named[c->named_count++].type = type;
    type->kind = *kind == 'r'   ? MT_AVRO_TYPE_RECORD
                 : *kind == 'e' ? MT_AVRO_TYPE_VARINT
                                : MT_AVRO_TYPE_FIXED;
    if (type->kind == MT_AVRO_TYPE_RECORD)
        return compile_children(c, mt_json_member(json, "fields"), type, err);
    if (type->kind == MT_AVRO_TYPE_FIXED &&
        !mt_json_uint64(mt_json_member(json, "size"), &type->size))
        return mt_fail(err, MT_ECORRUPT, "a fixed type has no size");
    return MT_OK;
}

mt_code mt_avro_schema_compile(mt_bytes json, mt_arena *arena, const mt_avro_type **out,
                               mt_err *err)
{
    compiler c = {.arena = arena};
    json_object *root;
    mt_code rc = mt_json_parse(json, &root, err);
    if (!rc)
        rc = compile(&c, root, out, err);
    json_object_put(root);
    return rc ? mt_wrap(err, "Avro schema") : MT_OK;
}
