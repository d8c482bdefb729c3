#include "server/wire_values.h"

#include "base/json.h"

static mt_value new_list(mt_call *call, size_t count, mt_value **items)
{
    *items = MT_NEW(&call->arena, mt_value, count);
    return (mt_value){MT_VALUE_LIST, .list = {*items, *items ? count : 0}};
}

static mt_value from_longs(mt_call *call, const Wire__Longs *longs)
{
    mt_value *items, list = new_list(call, longs->n_data, &items);
    for (size_t i = 0; i < list.list.count; i++)
        items[i] = (mt_value){MT_VALUE_INT, .integer = longs->data[i]};
    return list;
}

static mt_value from_strings(mt_call *call, const Wire__Strings *strings)
{
    mt_value *items, list = new_list(call, strings->n_data, &items);
    for (size_t i = 0; i < list.list.count; i++)
        items[i] = (mt_value){MT_VALUE_TEXT, .text = mt_bytes_from_wire(strings->data[i])};
    return list;
}

/* An object becomes null, which the filter refuses. */
static mt_value from_json(mt_call *call, json_object *json)
{
    mt_value value = {.kind = MT_VALUE_NULL}, *items;
    if (json_object_is_type(json, json_type_boolean)) {
        value = (mt_value){MT_VALUE_BOOL, .boolean = json_object_get_boolean(json)};
    } else if (json_object_is_type(json, json_type_string)) {
        value = (mt_value){MT_VALUE_TEXT, .text = mt_json_text(json)};
        value.text.data = (const uint8_t *)mt_arena_text(&call->arena, value.text);
    } else if (json_object_is_type(json, json_type_array)) {
        value = new_list(call, json_object_array_length(json), &items);
        for (size_t i = 0; i < value.list.count; i++)
            items[i] = from_json(call, json_object_array_get_idx(json, i));
    } else if (mt_json_int64(json, &value.integer)) {
        value.kind = MT_VALUE_INT;
    } else if (json && !json_object_is_type(json, json_type_object)) {
        value = (mt_value){MT_VALUE_REAL, .real = json_object_get_double(json)};
    }
    return value;
}

static mt_code from_list(mt_call *call, const Wire__TemplateList *list, mt_value *out, mt_err *err)
{
    mt_value *items;
    switch (list->data_case) {
    case WIRE__TEMPLATE_LIST__DATA_LONG_DATA: *out = from_longs(call, list->long_data); break;
    case WIRE__TEMPLATE_LIST__DATA_STRING_DATA: *out = from_strings(call, list->string_data); break;
    case WIRE__TEMPLATE_LIST__DATA_BOOL_DATA:
        *out = new_list(call, list->bool_data->n_data, &items);
        for (size_t i = 0; i < out->list.count; i++)
            items[i] = (mt_value){MT_VALUE_BOOL, .boolean = list->bool_data->data[i]};
        break;
    case WIRE__TEMPLATE_LIST__DATA_DOUBLE_DATA:
        *out = new_list(call, list->double_data->n_data, &items);
        for (size_t i = 0; i < out->list.count; i++)
            items[i] = (mt_value){MT_VALUE_REAL, .real = list->double_data->data[i]};
        break;
    case WIRE__TEMPLATE_LIST__DATA_ARRAY_DATA:
        *out = new_list(call, list->array_data->n_data, &items);
        for (size_t i = 0; i < out->list.count; i++)
            MT_TRY(from_list(call, list->array_data->data[i], &items[i], err));
        break;
    case WIRE__TEMPLATE_LIST__DATA_JSON_DATA:
        *out = new_list(call, list->json_data->n_data, &items);
        for (size_t i = 0; i < out->list.count; i++) {
            json_object *json;
            MT_TRY(mt_json_parse_argument(mt_bytes_from_wire(list->json_data->data[i]),
                                          "a list item", &json, err));
            items[i] = from_json(call, json);
            json_object_put(json);
        }
        break;
    default: *out = new_list(call, 0, &items);
    }
    return MT_OK;
}

static mt_code from_value(mt_call *call, const Wire__TemplateValue *value, mt_value *out,
                          mt_err *err)
{
    switch (value ? value->val_case : WIRE__TEMPLATE_VALUE__VAL__NOT_SET) {
    case WIRE__TEMPLATE_VALUE__VAL_BOOL_VAL:
        *out = (mt_value){MT_VALUE_BOOL, .boolean = value->bool_val};
        break;
    case WIRE__TEMPLATE_VALUE__VAL_INT64_VAL:
        *out = (mt_value){MT_VALUE_INT, .integer = value->int64_val};
        break;
    case WIRE__TEMPLATE_VALUE__VAL_FLOAT_VAL:
        *out = (mt_value){MT_VALUE_REAL, .real = value->float_val};
        break;
    case WIRE__TEMPLATE_VALUE__VAL_STRING_VAL:
        *out = (mt_value){MT_VALUE_TEXT, .text = mt_bytes_from_wire(value->string_val)};
        break;
    case WIRE__TEMPLATE_VALUE__VAL_ARRAY_VAL: return from_list(call, value->array_val, out, err);
    default: return mt_fail(err, MT_EPARAM, "its type is not supported");
    }
    return MT_OK;
}

mt_code mt_templates_from_wire(mt_call *call, Wire__Template *const *templates, size_t count,
                               mt_expression *out, mt_err *err)
{
    mt_template *items = MT_NEW(&call->arena, mt_template, count);
    for (size_t i = 0; items && i < count; i++) {
        items[i].name = templates[i]->key;
        if (from_value(call, templates[i]->value, &items[i].value, err))
            return mt_wrap(err, "the template value %.255s", items[i].name);
    }
    out->templates = items;
    out->template_count = count;
    return mt_arena_check(&call->arena, err);
}

mt_value mt_keys_from_wire(mt_call *call, const Wire__Keys *keys)
{
    mt_value *none;
    return keys->id_field_case == WIRE__KEYS__ID_FIELD_INT_ID   ? from_longs(call, keys->int_id)
           : keys->id_field_case == WIRE__KEYS__ID_FIELD_STR_ID ? from_strings(call, keys->str_id)
                                                                : new_list(call, 0, &none);
}
