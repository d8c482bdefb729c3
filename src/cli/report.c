#include "cli/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "server/cell.h"

static void end_part(mt_report *r, mt_code rc)
{
    if (r->header && !r->by_line)
        mt_buffer_add_byte(&r->json, ']');
    if (r->format != MT_FORMAT_TABLE || (!r->rows && !r->by_line))
        r->grid.columns = 0;
    if (!rc && r->grid.columns && r->printed)
        putchar('\n');
    r->printed |= r->grid.columns > 0;
    r->json.failed |= mt_grid_finish(&r->grid, rc, &(mt_err){0}) != MT_OK;
}

mt_report *mt_report_fact(mt_report *r, const char *name)
{
    r->fact = name;
    r->shown = r->format == MT_FORMAT_TABLE;

    if (r->shown)
        mt_grid_add_text(&r->grid, name);
    return r;
}

void mt_report_table(mt_report *r, const char *name, bool last, const char *const *header)
{
    end_part(r, MT_OK);
    r->header = header;
    r->rows = 0;
    r->by_line = !name;
    r->shown = r->format == MT_FORMAT_TABLE || (r->format == MT_FORMAT_CSV && last);
    r->grid = (mt_grid){.csv = r->shown && r->format == MT_FORMAT_CSV};
    if (name)
        mt_buffer_format(&r->json, "%c\"%s\":[", r->json.size ? ',' : '{', name);
    for (; r->shown && *header; header++)
        mt_grid_add_text(&r->grid, *header);
    mt_grid_end_row(&r->grid);
}

static void add_member(mt_report *r, mt_cell_kind kind, mt_bytes cell)
{
    const char *before = !r->header               ? (r->json.size ? "," : "{")
                         : r->column              ? ","
                         : r->rows && !r->by_line ? ",{"
                                                  : "{";
    if (kind == MT_CELL_NULL && r->omits_nulls)
        return;
    mt_buffer_format(&r->json, "%s\"%s\":%s", before, r->header ? r->header[r->column] : r->fact,
                     kind == MT_CELL_NULL ? "null" : "");
    if (kind == MT_CELL_TEXT)
        mt_json_quote(cell, &r->json);
    else
        mt_buffer_add(&r->json, cell.data, cell.size);
}

void mt_report_take(mt_report *r, mt_cell_kind kind)
{
    mt_bytes cell = mt_buffer_bytes(&r->cell);
    if (r->format == MT_FORMAT_JSONL)
        add_member(r, kind, cell);
    if (r->shown) /* A table has room only for what there is. */
        mt_grid_add(&r->grid, kind == MT_CELL_NULL && !r->grid.csv ? MT_CELL_TEXT : kind, cell);
    r->cell.size = 0;
    if (r->header && r->header[++r->column])
        return;
    r->column = 0;
    r->rows++;
    mt_grid_end_row(&r->grid);
    if (r->header && r->format == MT_FORMAT_JSONL)
        mt_buffer_add_byte(&r->json, '}');
    if (r->by_line && r->format == MT_FORMAT_JSONL)
        mt_print_line(&r->json);
}

void mt_report_text(mt_report *r, const char *text)
{
    mt_buffer_format(&r->cell, "%s", text ? text : "");
    mt_report_take(r, text ? MT_CELL_TEXT : MT_CELL_NULL);
}

void mt_report_number(mt_report *r, uint64_t number)
{
    mt_buffer_format(&r->cell, "%" PRIu64, number);
    mt_report_take(r, MT_CELL_JSON);
}

void mt_report_real(mt_report *r, double number)
{
    mt_float_json((float)number, &r->cell);
    mt_report_take(r, MT_CELL_JSON);
}

void mt_report_value(mt_report *r, mt_value value)
{
    if (value.kind == MT_VALUE_TEXT)
        mt_buffer_add(&r->cell, value.text.data, value.text.size);
    else if (value.kind != MT_VALUE_NULL)
        mt_value_json(value, &r->cell);
    mt_report_take(r, value.kind == MT_VALUE_NULL   ? MT_CELL_NULL
                      : value.kind == MT_VALUE_TEXT ? MT_CELL_TEXT
                                                    : MT_CELL_JSON);
}

mt_code mt_report_finish(mt_report *r, mt_code rc, mt_err *err)
{
    end_part(r, rc);
    if (!rc && !r->by_line && r->format == MT_FORMAT_JSONL) {
        mt_buffer_add_byte(&r->json, '}');
        mt_print_line(&r->json);
    }
    if (!rc && (r->json.failed || r->cell.failed))
        rc = mt_out_of_memory(err);
    mt_buffer_free(&r->json);
    mt_buffer_free(&r->cell);
    return rc;
}
