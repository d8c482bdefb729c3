#include "engine/result.h"

#include <stdlib.h>

#include "model/column.h"
#include "model/geometry.h"
#include "model/schema.h"
#include "query/fetch.h"

static void choose(mt_result *result, mt_field *fields, const mt_field *field)
{
    for (size_t i = 0; i < result->info.field_count; i++)
        if (fields[i].id == field->id)
            return;
    fields[result->info.field_count++] = *field;
}

static mt_code choose_fields(mt_result *result, mt_names names, bool with_key, mt_err *err)
{
    const mt_schema *schema = &result->version->schema;
    mt_field *fields = MT_NEW(&result->arena, mt_field, schema->field_count + 1);
    if (!fields)
        return mt_out_of_memory(err);
    if (with_key && !mt_names_contain(names, result->info.key->name))
        choose(result, fields, result->info.key);
    for (size_t i = 0; i < names.count; i++) {
        bool all = strcmp(names.items[i], "*") == 0;
        const mt_field *named = mt_schema_field(schema, names.items[i]);
        if (named)
            choose(result, fields, named);
        else if (!all)
            return mt_fail(err, MT_EPARAM, "field %.255s not exist", names.items[i]);
        /* As in Milvus, "*" leaves out the term counts that a BM25 function stored. */
        for (const mt_field *field = schema->fields;
             all && field < schema->fields + schema->field_count; field++)
            if (!(field->function_output && field->type == MT_SPARSE_VECTOR))
                choose(result, fields, field);
    }
    fields[result->info.field_count] = *result->info.key;
    result->fetched = result->info.fields = fields;
    result->columns = MT_NEW(&result->arena, mt_column, result->info.field_count + 1);
    return mt_arena_check(&result->arena, err);
}

mt_code mt_result_open(mt_version *version, mt_names fields, bool with_key, const char *timezone,
                       mt_result **out, mt_err *err)
{
    mt_result *result = calloc(1, sizeof *result);
    if (!(*out = result)) {
        mt_version_release(version);
        return mt_out_of_memory(err);
    }
    result->version = version;
    result->info.key = version->key;
    MT_TRY(choose_fields(result, fields, with_key, err));
    for (size_t i = 0; i < result->info.field_count; i++) {
        const mt_field *field = &result->info.fields[i];
        if (mt_field_check_readable(field, err))
            return mt_wrap(err, "field %s", field->name);
        if (field->type == MT_TIMESTAMPTZ && !result->zone)
            MT_TRY(mt_zone_load(timezone, &result->arena, &result->zone, err));
    }
    return MT_OK;
}

const mt_result_info *mt_result_describe(const mt_result *result)
{
    return &result->info;
}

static void free_columns(mt_result *result)
{
    for (size_t i = 0; result->columns && i <= result->info.field_count; i++)
        mt_column_free(&result->columns[i]);
}

void mt_result_free(mt_result *result)
{
    if (!result)
        return;
    free_columns(result);
    mt_buffer_free(&result->hits);
    mt_arena_release(&result->arena);
    mt_version_release(result->version);
    free(result);
}

static mt_code spell_value(const mt_result *result, mt_type type, const mt_column *column,
                           size_t row, mt_buffer *text, mt_err *err)
{
    if (type == MT_GEOMETRY)
        return mt_geometry_to_text(mt_column_bytes(column, row), text, err);
    char time[MT_TIMESTAMP_TEXT_SIZE];
    mt_timestamp_format(mt_column_int(column, row), result->zone, time);
    mt_buffer_add(text, time, strlen(time));
    return mt_buffer_check(text, err);
}

static mt_code spell_column(const mt_result *result, mt_type type, mt_column *column, mt_err *err)
{
    mt_column spelled = mt_column_of_width(0);
    mt_buffer text = {0};
    mt_code rc = MT_OK;
    for (size_t row = 0; !rc && row < column->rows; row++) {
        bool null = mt_column_is_null(column, row);
        text.size = 0;
        if (!null)
            rc = spell_value(result, type, column, row, &text, err);
        if (!rc && !(null ? mt_column_add_null(&spelled)
                          : mt_column_add(&spelled, mt_buffer_bytes(&text))))
            rc = mt_out_of_memory(err);
    }
    mt_buffer_free(&text);
    mt_column_free(column);
    *column = spelled;
    return rc;
}

mt_code mt_result_next(mt_result *result, size_t max_rows, mt_batch *out, mt_err *err)
{
    const mt_result_info *info = &result->info;
    size_t first = result->next_row, rows = MT_MIN(max_rows, info->rows - first);
    /* Key order is not file order, so each of many batches could decode every row group again. */
    if (first == 0 && rows < info->rows)
        MT_TRY(mt_version_pin(result->version, info->fields, info->field_count, &(mt_progress){0},
                              err));

    free_columns(result);
    for (size_t i = 0; i <= info->field_count; i++)
        if (!mt_column_init(&result->columns[i], &result->fetched[i]))
            return mt_out_of_memory(err);
    const mt_hit *hits = rows ? (const mt_hit *)result->hits.data + first : NULL;
    MT_TRY(mt_fetch(result->version, result->fetched, info->field_count + 1, hits, rows,
                    result->columns, err));
    for (size_t i = 0; i < info->field_count; i++) {
        mt_type type = info->fields[i].type;
        if ((type == MT_GEOMETRY || type == MT_TIMESTAMPTZ) &&
            spell_column(result, type, &result->columns[i], err))
            return mt_wrap(err, "field %s", info->fields[i].name);
    }
    result->next_row += rows;
    *out = (mt_batch){first, rows, result->columns[info->field_count], result->columns};
    return MT_OK;
}
