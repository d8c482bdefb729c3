#include "model/protojson.h"

#include "base/text.h"

void mt_protojson_reject(mt_protojson *reader, const char *key, const char *expected)
{
    if (!reader->bad_key) {
        reader->bad_key = key ? key : "the value";
        reader->expected = expected;
    }
}

mt_code mt_protojson_check(const mt_protojson *reader, mt_err *err)
{
    MT_TRY(mt_arena_check(reader->arena, err));
    return reader->bad_key
               ? mt_fail(err, MT_ECORRUPT, "\"%s\" is not %s", reader->bad_key, reader->expected)
               : MT_OK;
}

static json_object *typed(mt_protojson *reader, json_object *message, const char *key,
                          json_type type, const char *expected)
{
    json_object *value = key ? mt_json_member(message, key) : message;
    if (!value || json_object_is_type(value, type))
        return value;
    mt_protojson_reject(reader, key, expected);
    return NULL;
}

bool mt_protojson_bool(mt_protojson *reader, json_object *message, const char *key)
{
    return json_object_get_boolean(typed(reader, message, key, json_type_boolean, "true or false"));
}

int64_t mt_protojson_int(mt_protojson *reader, json_object *message, const char *key)
{
    json_object *value = mt_json_member(message, key);
    int64_t number;
    if (mt_json_int64(value, &number))
        return number;
    if (value)
        mt_protojson_reject(reader, key, "a 64-bit integer");
    return 0;
}

uint64_t mt_protojson_uint(mt_protojson *reader, json_object *message, const char *key)
{
    json_object *value = mt_json_member(message, key);
    uint64_t number;
    if (mt_json_uint64(value, &number))
        return number;
    if (value)
        mt_protojson_reject(reader, key, "an unsigned 64-bit integer");
    return 0;
}

const char *mt_protojson_string(mt_protojson *reader, json_object *message, const char *key)
{
    mt_bytes text = mt_json_text(typed(reader, message, key, json_type_string, "a string"));
    const char *copy = mt_arena_text(reader->arena, text);
    if (copy && strlen(copy) != text.size)
        mt_protojson_reject(reader, key, "a string without NUL");
    return copy ? copy : "";
}

size_t mt_protojson_list(mt_protojson *reader, json_object *message, const char *key,
                         json_object **list)
{
    *list = typed(reader, message, key, json_type_array, "a list");
    return *list ? json_object_array_length(*list) : 0;
}

mt_pairs mt_protojson_pairs(mt_protojson *reader, json_object *message, const char *key)
{
    json_object *list;
    size_t count = mt_protojson_list(reader, message, key, &list);
    mt_pair *pairs = MT_NEW(reader->arena, mt_pair, count);
    for (size_t i = 0; pairs && i < count; i++) {
        json_object *pair = json_object_array_get_idx(list, i);
        pairs[i] = (mt_pair){mt_protojson_string(reader, pair, "key"),
                             mt_protojson_string(reader, pair, "value")};
    }
    return (mt_pairs){pairs, pairs ? count : 0};
}
