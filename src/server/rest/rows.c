/* A row is one flat object, so names can meet. A hit's distance then wins over a field, and a field
 * over a dynamic key. */
#include "server/rest/rows.h"

#include "base/text.h"
#include "server/reads.h"

static const char DISTANCE[] = "distance";

static const char *title(const mt_field *field)
{
    return field->parent ? field->parent : field->name;
}

/* Whether a hit has the name whatever fields were asked for. */
static bool is_reserved(const mt_result_info *info, const char *name)
{
    return info->query_count && (strcmp(name, DISTANCE) == 0 || strcmp(name, info->key->name) == 0);
}

/* Whether a dynamic key must give way. `own` is its column's field, if it has one. */
static bool is_shadowed(const mt_result_info *info, const char *name, const mt_field *own)
{
    for (const mt_field *field = info->fields; field < info->fields + info->field_count; field++)
        if (field != own && !field->dynamic && strcmp(title(field), name) == 0)
            return true;
    return is_reserved(info, name);
}

static mt_code add_dynamic_keys(const mt_result_info *info, mt_bytes text, mt_buffer *out,
                                mt_err *err)
{
    json_object *json = NULL;
    if (text.size && mt_json_parse(text, &json, err))
        return mt_wrap(err, "the dynamic field");
    if (!json_object_is_type(json, json_type_object)) {
        mt_code rc =
            json ? mt_fail(err, MT_ECORRUPT, "the dynamic field holds no JSON object") : MT_OK;
        json_object_put(json);
        return rc;
    }
    json_object_iter member;
    json_object_object_foreachC (json, member) {
        if (is_shadowed(info, member.key, NULL))
            continue;
        const char *value = mt_json_print(member.val);
        out->failed |= !value;
        mt_reply_key(out, member.key);
        mt_buffer_add(out, value, mt_text(value).size);
    }
    json_object_put(json);
    return MT_OK;
}

/* `run` counts the members of a struct array, which start at the field. */
static mt_code add_field(mt_rest_call *call, const mt_field *field, size_t run,
                         const mt_column *column, size_t row, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(call->result);
    if ((field->dynamic || field->dynamic_key) && mt_column_is_null(column, row))
        return MT_OK;
    if (field->dynamic)
        return add_dynamic_keys(info, mt_column_bytes(column, row), call->out, err);
    if (field->dynamic_key ? is_shadowed(info, field->name, field)
                           : is_reserved(info, title(field)))
        return MT_OK;
    mt_reply_key(call->out, title(field));
    return field->parent ? mt_structs_json(field, run, column, row, call->style, call->out, err)
                         : mt_cell_json(field, column, row, call->style, call->out, err);
}

mt_code mt_reply_row(mt_rest_call *call, const mt_batch *batch, size_t row, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(call->result);
    mt_buffer *out = call->out;
    mt_reply_open(out, NULL, '{');
    if (info->query_count) {
        mt_reply_key(out, info->key->name);
        MT_TRY(mt_cell_json(info->key, &batch->keys, row, call->style, out, err));
        mt_reply_key(out, DISTANCE);
        mt_float_json(info->distances[batch->first_row + row], out);
    }
    for (size_t f = 0, run; f < info->field_count; f += run) {
        run = mt_field_run(&info->fields[f], info->field_count - f);
        MT_TRY(add_field(call, &info->fields[f], run, &batch->columns[f], row, err));
    }
    mt_reply_close(out, '}');
    return mt_reply_check(out, err);
}

mt_code mt_reply_rows(mt_rest_call *call, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(call->result);
    MT_TRY(mt_result_check_size(info, err));
    mt_reply_open(call->out, "data", '[');
    for (mt_batch batch = {0}; batch.first_row + batch.rows < info->rows;) {
        MT_TRY(mt_result_next(call->result, mt_batch_rows(info), &batch, err));
        for (size_t row = 0; row < batch.rows; row++)
            MT_TRY(mt_reply_row(call, &batch, row, err));
    }
    mt_reply_close(call->out, ']');
    return MT_OK;
}
