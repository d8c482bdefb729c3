#include "engine/shaping.h"

#include "base/text.h"
#include "filter/json_walk.h"
#include "model/column.h"
#include "model/geometry.h"
#include "model/timestamp.h"

static void replace(mt_column *column, mt_column with)
{
    mt_column_free(column);
    *column = with;
}

/* Null where a row lacks the key. */
static mt_code take_key(const mt_field *field, mt_column *column, mt_err *err)
{
    mt_column values = mt_column_of_width(0);
    mt_buffer scratch = {0};
    mt_json_path path = {&(mt_path_step){mt_text(field->name), SIZE_MAX}, 1};
    bool added = mt_column_reserve(&values, column->rows, 0);
    for (size_t row = 0; added && row < column->rows; row++) {
        mt_bytes value = mt_json_walk(mt_column_bytes(column, row), path, &scratch);
        added = !scratch.failed && (value.size ? mt_column_add(&values, mt_json_extent(value))
                                               : mt_column_add_null(&values));
    }
    mt_buffer_free(&scratch);
    replace(column, values);
    return added ? MT_OK : mt_out_of_memory(err);
}

static int64_t length_at(const mt_column *lists, size_t row)
{
    return mt_column_is_null(lists, row) ? -1 : lists->offsets[row + 1] - lists->offsets[row];
}

static int64_t longest_at(const mt_column *members, size_t count, size_t row)
{
    int64_t longest = -1;
    for (size_t m = 0; m < count; m++)
        longest = MT_MAX(longest, length_at(&members[m], row));
    return longest;
}

/* A member that was added after a row was written is null in each of the row's structs. */
static mt_code fill_member(const mt_field *field, const mt_column *members, size_t count,
                           mt_column *column, mt_err *err)
{
    mt_column filled;
    bool added = mt_column_init(&filled, field);
    for (size_t row = 0; added && row < column->rows; row++) {
        int64_t longest = longest_at(members, count, row);
        if (length_at(column, row) == longest) {
            added = mt_column_add_rows(&filled, column, row, 1);
            continue;
        }
        for (int64_t i = 0; added && i < longest; i++)
            added = mt_column_add_null(filled.child);
        added = added && mt_column_end_list(&filled);
    }
    replace(column, filled);
    return added ? MT_OK : mt_out_of_memory(err);
}

static mt_code line_up(const mt_field *fields, size_t count, mt_column *members, mt_err *err)
{
    for (size_t m = 0; count > 1 && m < count; m++) {
        bool short_of_rows = false;
        for (size_t row = 0; row < members[m].rows; row++) {
            int64_t length = length_at(&members[m], row), longest = longest_at(members, count, row);
            if (length != longest && length >= 0)
                return mt_fail(err, MT_ECORRUPT,
                               "field %s: a row's members have lists of different lengths",
                               fields->parent);
            short_of_rows |= length != longest;
        }
        if (short_of_rows)
            MT_TRY(fill_member(&fields[m], members, count, &members[m], err));
    }
    return MT_OK;
}

mt_code mt_columns_shape(const mt_field *fields, size_t count, mt_column *columns, mt_err *err)
{
    for (size_t f = 0, run; f < count; f += run) {
        run = mt_field_run(fields + f, count - f);
        MT_TRY(fields[f].dynamic_key ? take_key(&fields[f], &columns[f], err)
                                     : line_up(fields + f, run, columns + f, err));
    }
    return MT_OK;
}

static mt_code spell_value(mt_type type, const mt_zone *zone, const mt_column *column, size_t row,
                           mt_buffer *text, mt_err *err)
{
    if (type == MT_GEOMETRY)
        return mt_geometry_to_text(mt_column_bytes(column, row), text, err);
    char time[MT_TIMESTAMP_TEXT_SIZE];
    mt_timestamp_format(mt_column_int(column, row), zone, time);
    mt_buffer_add(text, time, strlen(time));
    return mt_buffer_check(text, err);
}

static mt_code spell_column(mt_type type, const mt_zone *zone, mt_column *column, mt_err *err)
{
    mt_column spelled = mt_column_of_width(0);
    mt_buffer text = {0};
    mt_code rc = MT_OK;
    for (size_t row = 0; !rc && row < column->rows; row++) {
        bool null = mt_column_is_null(column, row);
        text.size = 0;
        if (!null)
            rc = spell_value(type, zone, column, row, &text, err);
        if (!rc && !(null ? mt_column_add_null(&spelled)
                          : mt_column_add(&spelled, mt_buffer_bytes(&text))))
            rc = mt_out_of_memory(err);
    }
    mt_buffer_free(&text);
    replace(column, spelled);
    return rc;
}

mt_code mt_columns_spell(const mt_field *fields, size_t count, const mt_zone *zone,
                         mt_column *columns, mt_err *err)
{
    for (size_t i = 0; i < count; i++)
        if ((fields[i].type == MT_GEOMETRY || fields[i].type == MT_TIMESTAMPTZ) &&
            spell_column(fields[i].type, zone, &columns[i], err))
            return mt_wrap(err, "field %s", fields[i].name);
    return MT_OK;
}
