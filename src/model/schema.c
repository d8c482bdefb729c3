#include "model/schema.h"

#include "base/c_locale.h"
#include "base/pairs.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "model/type.h"

const mt_field mt_timestamp_field = {
    .id = MT_TIMESTAMP_FIELD_ID, .name = "Timestamp", .type = MT_INT64};

const mt_field mt_virtual_key_field = {
    MT_FIRST_TARGET_FIELD_ID, MT_VIRTUAL_KEY_NAME, "", "", MT_INT64,
    .primary = true,          .auto_id = true};

const mt_field *mt_schema_field(const mt_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, name) == 0)
            return &schema->fields[i];
    return NULL;
}

const mt_field *mt_schema_field_by_id(const mt_schema *schema, int64_t id)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].id == id)
            return &schema->fields[i];
    return NULL;
}

const mt_field *mt_schema_key(const mt_schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].primary)
            return &schema->fields[i];
    return NULL;
}

const mt_field *mt_schema_dynamic_field(const mt_schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].dynamic)
            return &schema->fields[i];
    return NULL;
}

void mt_schema_set_lack(const mt_schema *schema, const char *name, mt_err *err)
{
    mt_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < schema->field_count; i++)
        mt_suggestion_consider(&suggestion, schema->fields[i].name);
    for (size_t i = 0; i < schema->struct_count; i++)
        mt_suggestion_consider(&suggestion, schema->structs[i].name);
    mt_err_set(err, MT_EPARAM, "field %.255s not exist%s", name,
               mt_suggestion_text(&suggestion, ""));
}

mt_field *mt_schema_stored_fields(const mt_schema *schema, mt_arena *arena, size_t *count)
{
    size_t total = schema->field_count;
    for (size_t s = 0; s < schema->struct_count; s++)
        total += schema->structs[s].member_count;
    mt_field *fields = MT_NEW(arena, mt_field, total + 1);
    *count = 0;
    for (size_t i = 0; fields && i < schema->field_count; i++)
        fields[(*count)++] = schema->fields[i];
    for (size_t s = 0; fields && s < schema->struct_count; s++)
        for (size_t i = 0; i < schema->structs[s].member_count; i++)
            fields[(*count)++] = schema->structs[s].members[i];
    return fields;
}

mt_field mt_field_element(const mt_field *field)
{
    return field->element ? *field->element
                          : (mt_field){.name = field->name,
                                       .type = field->element_type,
                                       .dim = field->dim,
                                       .nullable = field->element_nullable};
}

size_t mt_field_run(const mt_field *fields, size_t count)
{
    size_t run = 1;
    while (fields->parent && run < count && fields[run].parent &&
           strcmp(fields[run].parent, fields->parent) == 0)
        run++;
    return run;
}

mt_bytes mt_field_member_name(const mt_field *field)
{
    size_t before = strlen(field->parent) + 1;
    return (mt_bytes){(const uint8_t *)field->name + before, strlen(field->name) - before - 1};
}

const mt_function *mt_schema_function_of(const mt_schema *schema, const char *field)
{
    for (size_t i = 0; field && i < schema->function_count; i++)
        if (mt_names_contain(schema->functions[i].outputs, field))
            return &schema->functions[i];
    return NULL;
}

bool mt_schema_has_own_outputs(const mt_schema *schema)
{
    return mt_schema_field_by_id(schema, MT_FIRST_OUTPUT_FIELD_ID);
}

mt_code mt_check_name(const char *kind, const char *name, mt_code code, mt_err *err)
{
    name = name ? name : "";
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length == 0 || length > 255 || name[length] || (*name >= '0' && *name <= '9'))
        return mt_fail(err, code,
                       "invalid %s name \"%.300s\": use 1 to 255 letters, digits and underscores, "
                       "and no digit first",
                       kind, name);
    return MT_OK;
}

mt_code mt_field_set_dim(mt_field *field, mt_err *err)
{
    field->dim = 0;
    if (!mt_type_is_dense_vector(field->type) && field->type != MT_ARRAY_OF_VECTOR)
        return MT_OK;
    int64_t dim;
    if (!mt_parse_int64(mt_pairs_get(field->type_params, "dim"), &dim) || dim < 1 ||
        dim > MT_MAX_DIM)
        return mt_fail(err, MT_EPARAM, "field %s needs a dim from 1 to %d", field->name,
                       MT_MAX_DIM);
    field->dim = (size_t)dim;
    return MT_OK;
}

mt_code mt_field_check_readable(const mt_field *field, mt_err *err)
{
    mt_type element = field->element_type;
    if (field->element)
        return mt_field_check_readable(field->element, err);
    if (field->type == MT_ARRAY && element == MT_ARRAY)
        return mt_fail(
            err, MT_EPARAM,
            "only a mirror reads an Array of Array, and none that nests more than %d deep",
            MT_MAX_ARRAY_DEPTH);
    if (field->type == MT_ARRAY
            ? element != MT_BOOL && !mt_type_is_integer(element) && !mt_type_is_real(element) &&
                  !mt_type_is_string(element)
            : field->type == MT_ARRAY_OF_VECTOR && !mt_type_is_dense_vector(element))
        return mt_fail(err, MT_EPARAM, "an Array of %s is not supported", mt_type_name(element));
    return mt_type_is_known(field->type)
               ? MT_OK
               : mt_fail(err, MT_EPARAM, "the data type %s is not supported",
                         mt_type_name(field->type));
}

static mt_field copy_field(mt_arena *arena, const mt_field *field)
{
    mt_field copy = *field;
    copy.name = mt_arena_string(arena, field->name);
    copy.description = mt_arena_string(arena, field->description);
    copy.external_field = mt_arena_string(arena, field->external_field);
    copy.type_params = mt_pairs_copy(arena, field->type_params);
    copy.parent = field->parent ? mt_arena_string(arena, field->parent) : NULL;
    mt_field *element = field->element ? MT_NEW(arena, mt_field, 1) : NULL;
    if ((copy.element = element))
        *element = copy_field(arena, field->element);
    if (copy.default_value.kind == MT_VALUE_TEXT)
        copy.default_value.text.data = (uint8_t *)mt_arena_text(arena, field->default_value.text);
    return copy;
}

static const mt_field *copy_fields(mt_arena *arena, const mt_field *fields, size_t count)
{
    mt_field *copies = MT_NEW(arena, mt_field, count);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = copy_field(arena, &fields[i]);
    return copies;
}

mt_function mt_function_copy(mt_arena *arena, const mt_function *function)
{
    mt_function copy = {function->id,
                        mt_arena_string(arena, function->name),
                        mt_arena_string(arena, function->description),
                        function->type,
                        mt_names_copy(arena, function->inputs),
                        mt_names_copy(arena, function->outputs),
                        mt_pairs_copy(arena, function->params)};
    for (mt_pair *param = (mt_pair *)copy.params.items;
         param && param < copy.params.items + copy.params.count; param++)
        if (mt_strcasecmp(param->key, "api_key") == 0 ||
            mt_strcasecmp(param->key, "credential") == 0)
            param->value = "***";
    return copy;
}

mt_schema mt_schema_copy(mt_arena *arena, const mt_schema *schema)
{
    mt_schema copy = *schema;
    copy.name = mt_arena_string(arena, schema->name);
    copy.description = mt_arena_string(arena, schema->description);
    copy.fields = copy_fields(arena, schema->fields, schema->field_count);

    mt_struct_field *structs = MT_NEW(arena, mt_struct_field, schema->struct_count);
    for (size_t i = 0; structs && i < schema->struct_count; i++) {
        structs[i] = schema->structs[i];
        structs[i].name = mt_arena_string(arena, structs[i].name);
        structs[i].description = mt_arena_string(arena, structs[i].description);
        structs[i].type_params = mt_pairs_copy(arena, structs[i].type_params);
        structs[i].members = copy_fields(arena, structs[i].members, structs[i].member_count);
    }
    copy.structs = structs;

    mt_function *functions = MT_NEW(arena, mt_function, schema->function_count);
    for (size_t i = 0; functions && i < schema->function_count; i++)
        functions[i] = mt_function_copy(arena, &schema->functions[i]);
    copy.functions = functions;
    return copy;
}
