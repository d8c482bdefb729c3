#include "server/wire_schema.h"

#include <string.h>

static mt_value default_from_wire(const Wire__Default *value)
{
    switch (value ? value->data_case : WIRE__DEFAULT__DATA__NOT_SET) {
    case WIRE__DEFAULT__DATA_BOOL_DATA:
        return (mt_value){MT_VALUE_BOOL, .boolean = value->bool_data};
    case WIRE__DEFAULT__DATA_INT_DATA: return (mt_value){MT_VALUE_INT, .integer = value->int_data};
    case WIRE__DEFAULT__DATA_LONG_DATA:
    case WIRE__DEFAULT__DATA_TIMESTAMPTZ_DATA:
        return (mt_value){MT_VALUE_INT, .integer = value->long_data};
    case WIRE__DEFAULT__DATA_FLOAT_DATA:
        return (mt_value){MT_VALUE_REAL, .real = value->float_data};
    case WIRE__DEFAULT__DATA_DOUBLE_DATA:
        return (mt_value){MT_VALUE_REAL, .real = value->double_data};
    case WIRE__DEFAULT__DATA_STRING_DATA:
    case WIRE__DEFAULT__DATA_BYTES_DATA:
        return (mt_value){MT_VALUE_TEXT, .text = mt_bytes_from_wire(value->bytes_data)};
    default: return (mt_value){.kind = MT_VALUE_NULL};
    }
}

mt_field mt_field_from_wire(mt_call *call, const Wire__Field *field)
{
    return (mt_field){
        .name = field->name,
        .description = field->description,
        .external_field = field->external_field,
        .type = (mt_type)field->data_type,
        .element_type = (mt_type)field->element_type,
        .type_params = WIRE_PAIRS(call, field, type_params),
        .default_value = default_from_wire(field->default_value),
        .primary = field->is_primary_key,
        .auto_id = field->auto_id,
        .nullable = field->nullable,
        .element_nullable = field->element_nullable,
        .dynamic = field->is_dynamic,
        .partition_key = field->is_partition_key,
        .clustering_key = field->is_clustering_key,
        .function_output = field->is_function_output,
    };
}

mt_schema mt_schema_from_wire(mt_call *call, const Wire__Schema *schema)
{
    mt_field *fields = MT_NEW(&call->arena, mt_field, schema->n_fields);
    for (size_t i = 0; fields && i < schema->n_fields; i++) {
        fields[i] = mt_field_from_wire(call, schema->fields[i]);
        fields[i].auto_id |= schema->auto_id && fields[i].primary;
    }
    mt_function *functions = MT_NEW(&call->arena, mt_function, schema->n_functions);
    for (size_t i = 0; functions && i < schema->n_functions; i++) {
        const Wire__Function *function = schema->functions[i];
        functions[i] = (mt_function){.name = function->name,
                                     function->description,
                                     (mt_function_type)function->type,
                                     WIRE_NAMES(function, input_field_names),
                                     WIRE_NAMES(function, output_field_names),
                                     WIRE_PAIRS(call, function, params)};
    }
    return (mt_schema){
        .name = schema->name,
        .description = schema->description,
        .fields = fields,
        .field_count = schema->n_fields,
        /* Left empty: a declaration with a struct is refused whatever it holds. */
        .structs = MT_NEW(&call->arena, mt_struct_field, schema->n_struct_array_fields),
        .struct_count = schema->n_struct_array_fields,
        .functions = functions,
        .function_count = schema->n_functions,
        .enable_dynamic_field = schema->enable_dynamic_field,
        .enable_namespace = schema->enable_namespace,
    };
}

static Wire__Default *default_to_wire(mt_call *call, const mt_field *field)
{
    mt_value value = field->default_value;
    Wire__Default *out = WIRE_NEW(call, default);
    if (value.kind == MT_VALUE_BOOL) {
        out->data_case = WIRE__DEFAULT__DATA_BOOL_DATA;
        out->bool_data = value.boolean;
    } else if (field->type == MT_INT64 || field->type == MT_TIMESTAMPTZ) {
        out->data_case = field->type == MT_INT64 ? WIRE__DEFAULT__DATA_LONG_DATA
                                                 : WIRE__DEFAULT__DATA_TIMESTAMPTZ_DATA;
        out->long_data = value.integer;
    } else if (value.kind == MT_VALUE_INT) {
        out->data_case = WIRE__DEFAULT__DATA_INT_DATA;
        out->int_data = (int32_t)value.integer;
    } else if (field->type == MT_FLOAT) {
        out->data_case = WIRE__DEFAULT__DATA_FLOAT_DATA;
        out->float_data = (float)value.real;
    } else if (value.kind == MT_VALUE_REAL) {
        out->data_case = WIRE__DEFAULT__DATA_DOUBLE_DATA;
        out->double_data = value.real;
    } else {
        out->data_case = field->type == MT_JSON ? WIRE__DEFAULT__DATA_BYTES_DATA
                                                : WIRE__DEFAULT__DATA_STRING_DATA;
        out->bytes_data = mt_bytes_to_wire(value.text);
    }
    return out;
}

static Wire__TypeSchema *type_to_wire(mt_call *call, const mt_field *field)
{
    Wire__TypeSchema *out = WIRE_NEW(call, type_schema);
    WIRE_SET_PAIRS(call, out, type_params, field->type_params);
    out->nullable = field->nullable;
    if (field->type == MT_ARRAY) {
        mt_field element = mt_field_element(field);
        Wire__TypeSchema *inner = type_to_wire(call, &element);
        out->kind_case = WIRE__TYPE_SCHEMA__KIND_ARRAY_ELEMENT;
        out->array_element = inner;
    } else {
        out->kind_case = WIRE__TYPE_SCHEMA__KIND_LEAF_TYPE;
        out->leaf_type = (int32_t)field->type;
    }
    return out;
}

static Wire__Field *field_to_wire(mt_call *call, const mt_field *field)
{
    Wire__Field *out = WIRE_NEW(call, field);
    out->field_id = field->id;
    out->name = field->parent ? mt_arena_text(&call->arena, mt_field_member_name(field))
                              : (char *)field->name;
    out->type_schema = field->element ? type_to_wire(call, field) : NULL;
    out->description = (char *)field->description;
    out->external_field = (char *)field->external_field;
    out->data_type = (int32_t)field->type;
    out->element_type = (int32_t)field->element_type;
    WIRE_SET_PAIRS(call, out, type_params, field->type_params);
    out->default_value =
        field->default_value.kind == MT_VALUE_NULL ? NULL : default_to_wire(call, field);
    out->is_primary_key = field->primary;
    out->auto_id = field->auto_id;
    out->nullable = field->nullable;
    out->element_nullable = field->element_nullable;
    out->is_dynamic = field->dynamic;
    out->is_partition_key = field->partition_key;
    out->is_clustering_key = field->clustering_key;
    out->is_function_output = field->function_output;
    return out;
}

static Wire__StructField *struct_to_wire(mt_call *call, const mt_struct_field *field)
{
    Wire__StructField *out = WIRE_NEW(call, struct_field);
    out->field_id = field->id;
    out->name = (char *)field->name;
    out->description = (char *)field->description;
    out->nullable = field->nullable;
    WIRE_SET_PAIRS(call, out, type_params, field->type_params);
    for (size_t i = 0; i < field->member_count; i++)
        WIRE_ADD(call, out, fields, field_to_wire(call, &field->members[i]));
    return out;
}

static int64_t id_of(const mt_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, name) == 0)
            return schema->fields[i].id;
    return 0;
}

static Wire__Function *function_to_wire(mt_call *call, const mt_schema *schema,
                                        const mt_function *function)
{
    Wire__Function *out = WIRE_NEW(call, function);
    out->id = function->id;
    out->name = (char *)function->name;
    out->description = (char *)function->description;
    out->type = (int32_t)function->type;
    for (size_t i = 0; i < function->inputs.count; i++) {
        WIRE_ADD(call, out, input_field_names, (char *)function->inputs.items[i]);
        WIRE_ADD(call, out, input_field_ids, id_of(schema, function->inputs.items[i]));
    }
    for (size_t i = 0; i < function->outputs.count; i++) {
        WIRE_ADD(call, out, output_field_names, (char *)function->outputs.items[i]);
        WIRE_ADD(call, out, output_field_ids, id_of(schema, function->outputs.items[i]));
    }
    WIRE_SET_PAIRS(call, out, params, function->params);
    return out;
}

Wire__Schema *mt_schema_to_wire(mt_call *call, const mt_collection_info *collection)
{
    const mt_schema *schema = &collection->schema;
    Wire__Schema *out = WIRE_NEW(call, schema);
    out->name = (char *)collection->name;
    out->description = (char *)schema->description;
    out->enable_dynamic_field = schema->enable_dynamic_field;
    out->external_source = (char *)collection->source;
    out->external_spec = (char *)collection->spec;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].dynamic) /* Milvus shows only the flag. */
            continue;
        Wire__Field *field = field_to_wire(call, &schema->fields[i]);
        WIRE_ADD(call, out, fields, field);
    }
    for (size_t i = 0; i < schema->struct_count; i++)
        WIRE_ADD(call, out, struct_array_fields, struct_to_wire(call, &schema->structs[i]));
    for (size_t i = 0; i < schema->function_count; i++)
        WIRE_ADD(call, out, functions, function_to_wire(call, schema, &schema->functions[i]));
    return out;
}
