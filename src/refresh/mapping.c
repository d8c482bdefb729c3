#include "refresh/mapping.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/field_shape.h"
#include "model/schema.h"
#include "refresh/table_mapping.h"

static mt_code check_field(const mt_field *field, bool is_output, mt_err *err)
{
    static const char *const reserved[] = {MT_VIRTUAL_KEY_NAME, "RowID", "Timestamp"};
    MT_TRY(mt_check_name("field", field->name, MT_EFIELDNAME, err));
    if (mt_names_contain((mt_names){reserved, MT_COUNT(reserved)}, field->name))
        return mt_fail(err, MT_EFIELDNAME, "the field name %s is reserved", field->name);
    const char *feature = field->dynamic                      ? "a dynamic field"
                          : field->partition_key              ? "a partition key"
                          : field->clustering_key             ? "a clustering key"
                          : field->auto_id                    ? "auto ID"
                          : field->type == MT_ARRAY_OF_VECTOR ? "the data type ArrayOfVector"

                                                              : NULL;
    if (feature)
        return mt_fail(err, MT_EPARAM, "field %s: %s is not supported for external collection",
                       field->name, feature);
    if (field->function_output && !is_output)
        return mt_fail(err, MT_EPARAM, "field %s is a function output, but no function gives it",
                       field->name);
    if (is_output && (!mt_is_blank(field->external_field) || field->primary ||
                      field->default_value.kind != MT_VALUE_NULL))
        return mt_fail(err, MT_EPARAM,
                       "field %s is a function output, so it can have no external_field or "
                       "default, and be no key",
                       field->name);
    if (!is_output && mt_is_blank(field->external_field))
        return mt_fail(err, MT_EPARAM,
                       "field %s needs an external_field: the name of a field in the source",
                       field->name);
    if (field->type_params.count > MT_MAX_PAIRS)
        return mt_fail(err, MT_ETOOLARGE, "field %s has more than %d parameters", field->name,
                       MT_MAX_PAIRS);
    return mt_field_check_readable(field, err) ? mt_wrap(err, "field %s", field->name) : MT_OK;
}

static mt_code check_distinct(const mt_field *others, size_t count, const mt_field *field,
                              mt_err *err)
{
    for (const mt_field *other = others; other < others + count; other++) {
        if (strcmp(other->name, field->name) == 0)
            return mt_fail(err, MT_EPARAM, "duplicated field name %s", field->name);
        if (!mt_is_blank(field->external_field) &&
            mt_bytes_equal(mt_text(other->external_field), mt_text(field->external_field)))
            return mt_fail(err, MT_EPARAM, "fields %s and %s have the same external_field, %s",
                           other->name, field->name, field->external_field);
        if (other->primary && field->primary)
            return mt_fail(err, MT_EPARAM, "both %s and %s are the primary key", other->name,
                           field->name);
    }
    return MT_OK;
}

mt_code mt_mapping_check_declared(const mt_schema *declared, mt_err *err)
{
    const char *feature = declared->enable_dynamic_field ? "the dynamic field"
                          : declared->struct_count       ? "a struct field"
                          : declared->enable_namespace   ? "a namespace"
                                                         : NULL;
    if (feature)
        return mt_fail(err, MT_EPARAM, "%s is not supported for external collection", feature);
    if (declared->field_count == 0 || declared->field_count >= MT_MAX_FIELDS)
        return mt_fail(err, MT_EPARAM, "a schema needs from 1 to %d fields", MT_MAX_FIELDS - 1);
    for (size_t i = 0; i < declared->field_count; i++) {
        MT_TRY(check_field(&declared->fields[i],
                           mt_schema_function_of(declared, declared->fields[i].name), err));
        MT_TRY(check_distinct(declared->fields, i, &declared->fields[i], err));
    }
    return MT_OK;
}

static mt_code no_such_source_field(const mt_field *field, const mt_schema *source, mt_arena *arena,
                                    mt_err *err)
{
    const char *names = "";
    for (size_t i = 0; names && i < MT_MIN(source->field_count, 40); i++)
        names = mt_arena_format(arena, "%s%s%s", names, i ? ", " : "", source->fields[i].name);
    return mt_fail(err, MT_EPARAM,
                   "schema mismatch: field %s has the external_field \"%.255s\", but the source's "
                   "fields are %s",
                   field->name, field->external_field, names ? names : "others");
}

static mt_code bind_field(const mt_schema *bound, const mt_field *declared,
                          const mt_mapping_target *target, mt_arena *arena, mt_field *out,
                          mt_err *err)
{
    const mt_schema *source = &target->source->schema;
    const mt_field *origin = mt_schema_field(source, declared->external_field);
    if (!origin && target->binding == MT_BIND_TO_FIELD)
        return no_such_source_field(declared, source, arena, err);
    *out = *declared;
    const mt_zone *zone = NULL;
    if (out->type == MT_TIMESTAMPTZ)
        MT_TRY(mt_zone_load(target->timezone, arena, &zone, err));
    MT_TRY(mt_field_set_dim(out, err));
    MT_TRY(mt_field_settle_default(out, zone, err));
    if (target->binding != MT_BIND_TO_FIELD)
        return mt_mapping_bind_column(bound, target->binding, &target->source->table, out, err);
    out->id = origin->id;
    if (out->primary && !origin->primary)
        return mt_fail(err, MT_EPARAM,
                       "schema mismatch: field %s is the primary key, but it maps to %s, and the "
                       "source's key is %s",
                       out->name, origin->name, mt_schema_key(source)->name);
    if (mt_field_compare_shape(out, "the collection", origin, "the source", err))
        return mt_wrap(err, "schema mismatch: field %s, which maps to %s", out->name, origin->name);
    return MT_OK;
}

/* A text that is null has no dense vector. */
static mt_code bind_output(const mt_field *declared, int64_t id, mt_field *out, mt_err *err)
{
    *out = *declared;
    out->id = id;
    out->function_output = true;
    out->nullable |= out->type != MT_SPARSE_VECTOR;
    return mt_field_set_dim(out, err);
}

mt_code mt_mapping_bind(const mt_schema *declared, const mt_mapping_target *target, mt_arena *arena,
                        mt_schema *out, mt_err *err)
{
    mt_field *fields = MT_NEW(arena, mt_field, declared->field_count + 1);
    if (!fields)
        return mt_out_of_memory(err);
    *out =
        (mt_schema){.name = declared->name, .description = declared->description, .fields = fields};
    if (!mt_schema_key(declared))
        fields[out->field_count++] = mt_virtual_key_field;
    int64_t output_id = MT_FIRST_OUTPUT_FIELD_ID;
    for (const mt_field *field = declared->fields; field < declared->fields + declared->field_count;
         field++, out->field_count++)
        MT_TRY(mt_schema_function_of(declared, field->name)
                   ? bind_output(field, output_id++, &fields[out->field_count], err)
                   : bind_field(out, field, target, arena, &fields[out->field_count], err));
    return MT_OK;
}

mt_code mt_mapping_add_field(const mt_schema *schema, const mt_field *field,
                             const mt_mapping_target *target, mt_arena *arena, mt_schema *out,
                             mt_err *err)
{
    MT_TRY(check_field(field, false, err));
    MT_TRY(check_distinct(schema->fields, schema->field_count, field, err));
    if (!field->nullable)
        return mt_fail(err, MT_EPARAM, "field %s: an added field must be nullable", field->name);
    mt_field *fields = MT_NEW(arena, mt_field, schema->field_count + 1);
    if (!fields)
        return mt_out_of_memory(err);
    memcpy(fields, schema->fields, schema->field_count * sizeof *fields);
    *out = *schema;
    out->fields = fields;
    if (bind_field(schema, field, target, arena, &fields[out->field_count++], err))
        return target->binding != MT_BIND_TO_FIELD ||
                       mt_schema_field(&target->source->schema, field->external_field)
                   ? mt_failure_code(err)
                   : mt_wrap(err, "refresh to a snapshot that has the field first");
    return MT_OK;
}

mt_schema mt_mapping_mirror(const mt_schema *source)
{
    mt_schema mirror = *source;
    mirror.enable_namespace = false;
    return mirror;
}

static mt_code compare_fields(const mt_schema *before, const mt_schema *after, bool may_gain_fields,
                              mt_err *err)
{
    for (const mt_field *old = before->fields; old < before->fields + before->field_count; old++) {
        const mt_field *now = mt_schema_field(after, old->name);
        if (!now)
            return mt_fail(err, MT_EPARAM, "the new snapshot lacks field %s", old->name);
        if (now->id != old->id)
            return mt_fail(err, MT_EPARAM,
                           "field %s has the ID %" PRId64 " in the new snapshot, not %" PRId64,
                           old->name, now->id, old->id);
        if (now->primary != old->primary)
            return mt_fail(err, MT_EPARAM,
                           "field %s is the primary key in only one of the snapshots", old->name);
        if (mt_field_compare_shape(old, "the old snapshot", now, "the new one", err))
            return mt_wrap(err, "field %s", old->name);
    }
    for (size_t i = 0; !may_gain_fields && i < after->field_count; i++)
        if (!mt_schema_field(before, after->fields[i].name))
            return mt_fail(
                err, MT_EPARAM,
                "the new snapshot adds field %s; the collection property " MT_ALLOW_ADDED_FIELDS
                "=true permits that",
                after->fields[i].name);
    return MT_OK;
}

/* The named struct's members as a schema; none if there is no such struct. */
static mt_schema members_of(const mt_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->struct_count; i++)
        if (strcmp(schema->structs[i].name, name) == 0)
            return (mt_schema){.fields = schema->structs[i].members,
                               .field_count = schema->structs[i].member_count};
    return (mt_schema){.fields = schema->fields};
}

mt_code mt_mapping_check_same_source(const mt_schema *before, const mt_schema *after,
                                     bool may_gain_fields, mt_err *err)
{
    mt_code rc = compare_fields(before, after, may_gain_fields, err);
    for (size_t i = 0; !rc && i < before->struct_count + after->struct_count; i++) {
        const char *name = i < before->struct_count ? before->structs[i].name
                                                    : after->structs[i - before->struct_count].name;
        mt_schema old = members_of(before, name), now = members_of(after, name);
        rc = compare_fields(&old, &now, may_gain_fields, err);
    }
    return rc ? mt_wrap(err, "schema mismatch") : MT_OK;
}
