#include "cli/rows.h"

#include "base/json.h"
#include "base/text.h"
#include "server/cell.h"

/* One row of a batch; `query` counts only if the result is a search's. */
typedef struct {
    const mt_result_info *info;
    const mt_batch *batch;
    size_t row, query;
} place;

mt_row_printer mt_row_printer_start(mt_output_format format)
{
    return (mt_row_printer){.format = format, .grid.csv = format == MT_FORMAT_CSV};
}

static const char *title(const mt_field *field)
{
    return field->parent ? field->parent : field->name;
}

/* Of the row's first field, or of its first struct array. */
static mt_code value_json(mt_row row, mt_buffer *out, mt_err *err)
{
    return row.fields->parent
               ? mt_structs_json(row.fields, mt_field_run(row.fields, row.field_count), row.columns,
                                 row.index, (mt_cell_style){0}, out, err)
               : mt_cell_json(row.fields, row.columns, row.index, (mt_cell_style){0}, out, err);
}

static mt_row rest_of(mt_row row)
{
    size_t run = mt_field_run(row.fields, row.field_count);
    return (mt_row){row.fields + run, row.field_count - run, row.columns + run, row.index};
}

mt_code mt_row_json(mt_row row, mt_buffer *out, mt_err *err)
{
    mt_buffer_add_byte(out, '{');
    for (mt_row left = row; left.field_count; left = rest_of(left)) {
        mt_buffer_add(out, ",", left.fields > row.fields);
        mt_json_quote(mt_text(title(left.fields)), out);
        mt_buffer_add_byte(out, ':');
        MT_TRY(value_json(left, out, err));
    }
    mt_buffer_add_byte(out, '}');
    return mt_buffer_check(out, err);
}

void mt_row_header(const mt_field *fields, size_t count, bool with_key, mt_grid *grid)
{
    for (size_t f = 0; f < count; f += mt_field_run(fields + f, count - f))
        if (with_key || !fields[f].primary)
            mt_grid_add_text(grid, title(&fields[f]));
}

mt_code mt_row_cells(mt_row row, bool with_key, mt_buffer *scratch, mt_grid *grid, mt_err *err)
{
    for (; row.field_count; row = rest_of(row)) {
        if (!with_key && row.fields->primary)
            continue;
        if (mt_column_is_null(row.columns, row.index)) {
            mt_grid_add(grid, MT_CELL_NULL, (mt_bytes){0});
        } else if (mt_cell_is_text(row.fields->type)) {
            mt_grid_add(grid, MT_CELL_TEXT, mt_column_bytes(row.columns, row.index));
        } else {
            scratch->size = 0;
            MT_TRY(value_json(row, scratch, err));
            size_t quotes = row.fields->type == MT_BINARY_VECTOR;
            mt_grid_add(grid, MT_CELL_JSON,
                        (mt_bytes){scratch->data + quotes, scratch->size - 2 * quotes});
        }
    }
    return MT_OK;
}

static mt_row row_at(place at)
{
    return (mt_row){at.info->fields, at.info->field_count, at.batch->columns, at.row};
}

static mt_code print_json(mt_buffer *line, place at, mt_err *err)
{
    const mt_result_info *info = at.info;
    if (info->query_count) {
        mt_buffer_format(line, "{\"query\":%zu,\"id\":", at.query);
        MT_TRY(mt_cell_json(info->key, &at.batch->keys, at.row, (mt_cell_style){0}, line, err));
        mt_buffer_format(line, ",\"distance\":");
        mt_float_json(info->distances[at.batch->first_row + at.row], line);
        mt_buffer_format(line, ",\"entity\":");
    }
    MT_TRY(mt_row_json(row_at(at), line, err));
    mt_buffer_add(line, "}", info->query_count > 0);
    mt_print_line(line);
    return mt_buffer_check(line, err);
}

/* A hit's key comes before its distance. */
static void add_header(mt_grid *grid, const mt_result_info *info)
{
    if (info->query_count) {
        mt_grid_add_text(grid, "query");
        mt_grid_add_text(grid, info->key->name);
        mt_grid_add_text(grid, "distance");
    }
    mt_row_header(info->fields, info->field_count, !info->query_count, grid);
    mt_grid_end_row(grid);
}

static mt_code add_row(mt_row_printer *printer, place at, mt_err *err)
{
    const mt_result_info *info = at.info;
    if (info->query_count) {
        mt_column distances = {.width = sizeof(float), .data = (uint8_t *)info->distances};
        mt_grid_add_number(&printer->grid, at.query);
        MT_TRY(mt_row_cells((mt_row){info->key, 1, &at.batch->keys, at.row}, true, &printer->text,
                            &printer->grid, err));
        MT_TRY(mt_row_cells(
            (mt_row){&(mt_field){.type = MT_FLOAT}, 1, &distances, at.batch->first_row + at.row},
            true, &printer->text, &printer->grid, err));
    }
    MT_TRY(mt_row_cells(row_at(at), !info->query_count, &printer->text, &printer->grid, err));
    mt_grid_end_row(&printer->grid);
    return MT_OK;
}

mt_code mt_row_printer_add(mt_row_printer *printer, mt_result *result, size_t most, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(result);
    bool json = printer->format == MT_FORMAT_JSONL;
    size_t query = 0, earlier_hits = 0, batch_rows = mt_batch_rows(info);
    mt_batch batch;
    do {
        MT_TRY(mt_result_next(result, batch_rows, &batch, err));
        if (!json && !printer->grid.columns)
            add_header(&printer->grid, info);
        for (size_t row = 0; row < batch.rows && batch.first_row + row < most; row++) {
            while (info->query_count &&
                   batch.first_row + row >= earlier_hits + info->hit_counts[query])
                earlier_hits += info->hit_counts[query++];
            place at = {info, &batch, row, printer->queries_before + query};
            MT_TRY(json ? print_json(&printer->text, at, err) : add_row(printer, at, err));
        }
        MT_TRY(mt_check_output(err));
    } while (batch.first_row + batch.rows < info->rows);
    printer->queries_before += info->query_count;
    return MT_OK;
}

mt_code mt_row_printer_finish(mt_row_printer *printer, mt_code rc, mt_err *err)
{
    mt_buffer_free(&printer->text);
    return mt_grid_finish(&printer->grid, rc, err);
}
