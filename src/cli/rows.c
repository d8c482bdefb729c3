#include "cli/rows.h"

#include <errno.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cell.h"

enum { BATCH_ROWS = 8192, BATCH_DIMENSIONS = 1 << 20 };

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

static mt_code print_json(mt_buffer *line, place at, mt_err *err)
{
    const mt_result_info *info = at.info;
    if (info->query_count) {
        mt_buffer_format(line, "{\"query\":%zu,\"id\":", at.query);
        MT_TRY(mt_cell_json(info->key, &at.batch->keys, at.row, line, err));
        mt_buffer_format(line, ",\"distance\":");
        mt_float_json(info->distances[at.batch->first_row + at.row], line);
        mt_buffer_format(line, ",\"entity\":");
    }
    mt_buffer_add_byte(line, '{');
    for (size_t f = 0; f < info->field_count; f++) {
        if (f)
            mt_buffer_add_byte(line, ',');
        mt_json_quote(mt_text(info->fields[f].name), line);
        mt_buffer_add_byte(line, ':');
        MT_TRY(mt_cell_json(&info->fields[f], &at.batch->columns[f], at.row, line, err));
    }
    mt_buffer_format(line, info->query_count ? "}}" : "}");
    mt_print_line(line);
    return mt_buffer_check(line, err);
}

static mt_code add_cell(mt_row_printer *printer, const mt_field *field, const mt_column *column,
                        size_t row, mt_err *err)
{
    if (mt_column_is_null(column, row)) {
        mt_grid_add(&printer->grid, MT_CELL_NULL, (mt_bytes){0});
    } else if (mt_cell_is_text(field->type)) {
        mt_grid_add(&printer->grid, MT_CELL_TEXT, mt_column_bytes(column, row));
    } else {
        printer->text.size = 0;
        MT_TRY(mt_cell_json(field, column, row, &printer->text, err));
        size_t quotes = field->type == MT_BINARY_VECTOR;
        mt_grid_add(&printer->grid, MT_CELL_JSON,
                    (mt_bytes){printer->text.data + quotes, printer->text.size - 2 * quotes});
    }
    return MT_OK;
}

/* A hit's key already has a column, before its distance. */
static bool has_own_column(const mt_result_info *info, size_t field)
{
    return !info->query_count || !info->fields[field].primary;
}

static void add_header(mt_grid *grid, const mt_result_info *info)
{
    if (info->query_count) {
        mt_grid_add_text(grid, "query");
        mt_grid_add_text(grid, info->key->name);
        mt_grid_add_text(grid, "distance");
    }
    for (size_t f = 0; f < info->field_count; f++)
        if (has_own_column(info, f))
            mt_grid_add_text(grid, info->fields[f].name);
    mt_grid_end_row(grid);
}

static mt_code add_row(mt_row_printer *printer, place at, mt_err *err)
{
    const mt_result_info *info = at.info;
    if (info->query_count) {
        mt_column distance = {.width = sizeof(float), .data = (uint8_t *)info->distances};
        mt_grid_add_number(&printer->grid, at.query);
        MT_TRY(add_cell(printer, info->key, &at.batch->keys, at.row, err));
        MT_TRY(add_cell(printer, &(mt_field){.type = MT_FLOAT}, &distance,
                        at.batch->first_row + at.row, err));
    }
    for (size_t f = 0; f < info->field_count; f++)
        if (has_own_column(info, f))
            MT_TRY(add_cell(printer, &info->fields[f], &at.batch->columns[f], at.row, err));
    mt_grid_end_row(&printer->grid);
    return MT_OK;
}

mt_code mt_row_printer_add(mt_row_printer *printer, mt_result *result, size_t most, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(result);
    bool json = printer->format == MT_FORMAT_JSONL;
    size_t query = 0, earlier_hits = 0, dimensions = 1;
    for (size_t f = 0; f < info->field_count; f++)
        dimensions += info->fields[f].dim;
    size_t batch_rows = MT_MIN((size_t)BATCH_ROWS, BATCH_DIMENSIONS / dimensions + 1);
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
        if (ferror(stdout))
            return mt_fail(err, MT_EIO, "standard output: %s", strerror(errno));
    } while (batch.first_row + batch.rows < info->rows);
    printer->queries_before += info->query_count;
    return MT_OK;
}

mt_code mt_row_printer_finish(mt_row_printer *printer, mt_code rc, mt_err *err)
{
    mt_buffer_free(&printer->text);
    return mt_grid_finish(&printer->grid, rc, err);
}
