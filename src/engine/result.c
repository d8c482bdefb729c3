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

mt_code mt_result_need_zone(mt_result *result, const mt_field *field, mt_err *err)
{
    return field->type == MT_TIMESTAMPTZ && !result->zone
               ? mt_zone_load(result->timezone, &result->arena, &result->zone, err)
               : MT_OK;
}

mt_code mt_result_choose_fields(mt_result *result, mt_names names, bool with_key, mt_err *err)
{
    const mt_schema *schema = &result->version->schema;
    mt_field *fields = MT_NEW(&result->arena, mt_field, schema->field_count + 1);
    if (!fields)
        return mt_out_of_memory(err);
    result->info.key = result->version->key;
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
    for (size_t i = 0; i < result->info.field_count; i++) {
        if (mt_field_check_readable(&fields[i], err))
            return mt_wrap(err, "field %s", fields[i].name);
        MT_TRY(mt_result_need_zone(result, &fields[i], err));
    }
    return MT_OK;
}

mt_code mt_result_add_computed(mt_result *result, const mt_field *fields, size_t count, mt_err *err)
{
    if (!(result->computed = MT_NEW(&result->arena, mt_column, count)))
        return mt_out_of_memory(err);
    for (; result->computed_count < count; fields++) {
        if (!mt_column_init(&result->computed[result->computed_count++], fields))
            return mt_out_of_memory(err);
        MT_TRY(mt_result_need_zone(result, fields, err));
    }
    return MT_OK;
}

mt_code mt_result_open(mt_version *version, const char *timezone, mt_result **out, mt_err *err)
{
    mt_result *result = calloc(1, sizeof *result);
    if (!(*out = result)) {
        mt_version_release(version);
        return mt_out_of_memory(err);
    }
    result->version = version;
    result->timezone = timezone;
    return MT_OK;
}

const mt_result_info *mt_result_describe(const mt_result *result)
{
    return &result->info;
}

static void free_columns(mt_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        mt_column_free(&columns[i]);
}

void mt_result_free(mt_result *result)
{
    if (!result)
        return;
    free_columns(result->batch, result->batch_width);
    free_columns(result->computed, result->computed_count);
    mt_hits_free(&result->hits);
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

static mt_code spell_columns(const mt_result *result, const mt_field *fields, size_t count,
                             mt_column *columns, mt_err *err)
{
    for (size_t i = 0; i < count; i++)
        if ((fields[i].type == MT_GEOMETRY || fields[i].type == MT_TIMESTAMPTZ) &&
            spell_column(result, fields[i].type, &columns[i], err))
            return mt_wrap(err, "field %s", fields[i].name);
    return MT_OK;
}

static mt_code copy_computed(const mt_result *result, const mt_field *fields, size_t count,
                             size_t rows, mt_column *out, mt_err *err)
{
    for (size_t i = 0; i < count; i++)
        if (!mt_column_init(&out[i], &fields[i]) ||
            !mt_column_add_rows(&out[i],
                                &result->computed[result->sources ? result->sources[i] : i],
                                result->next_row, rows))
            return mt_out_of_memory(err);
    return spell_columns(result, fields, count, out, err);
}

static mt_code fetch_rows(mt_result *result, size_t rows, mt_err *err)
{
    const mt_result_info *info = &result->info;
    /* Key order is not file order, so each of many batches could decode every row group again. */
    if (result->next_row == 0 && rows < info->rows)
        MT_TRY(mt_version_pin(result->version, info->fields, info->field_count, &(mt_progress){0},
                              err));
    for (size_t i = 0; i <= info->field_count; i++)
        if (!mt_column_init(&result->batch[i], &result->fetched[i]))
            return mt_out_of_memory(err);
    const mt_hit *hits = rows ? mt_hits_at(&result->hits, result->next_row) : NULL;
    MT_TRY(mt_fetch(result->version, result->fetched, info->field_count + 1, hits, rows,
                    result->batch, err));
    MT_TRY(spell_columns(result, info->fields, info->field_count, result->batch, err));
    return copy_computed(result, info->group_fields, info->group_field_count, rows,
                         result->batch + info->field_count + 1, err);
}

mt_code mt_result_next(mt_result *result, size_t max_rows, mt_batch *out, mt_err *err)
{
    const mt_result_info *info = &result->info;
    size_t rows = MT_MIN(max_rows, info->rows - result->next_row),
           width = info->field_count + 1 + info->group_field_count;
    if (!result->batch && !(result->batch = MT_NEW(&result->arena, mt_column, width)))
        return mt_out_of_memory(err);
    free_columns(result->batch, result->batch_width = width);
    MT_TRY(info->key
               ? fetch_rows(result, rows, err)
               : copy_computed(result, info->fields, info->field_count, rows, result->batch, err));
    *out = (mt_batch){result->next_row, rows, result->batch[info->field_count], result->batch,
                      result->batch + info->field_count + 1};
    result->next_row += rows;
    return MT_OK;
}
