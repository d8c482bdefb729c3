/* Prints the rows of queries and the hits of searches. */
#pragma once

#include "cli/arguments.h"
#include "cli/grid.h"

typedef struct {
    const mt_field *fields;
    size_t field_count;
    const mt_column *columns;
    size_t index;
} mt_row;

mt_code mt_row_json(mt_row row, mt_buffer *out, mt_err *err);

/* A cell for each field or struct array. Neither ends the grid's row. */
void mt_row_header(const mt_field *fields, size_t count, bool with_key, mt_grid *grid);
mt_code mt_row_cells(mt_row row, bool with_key, mt_buffer *scratch, mt_grid *grid, mt_err *err);

typedef struct {
    mt_output_format format;
    mt_grid grid;
    mt_buffer text;
    size_t queries_before; /* Of the results that were printed already. */
} mt_row_printer;

mt_row_printer mt_row_printer_start(mt_output_format format);

/* Prints up to `most` rows. Several results of the same fields may follow one another. */
mt_code mt_row_printer_add(mt_row_printer *printer, mt_result *result, size_t most, mt_err *err);
mt_code mt_row_printer_finish(mt_row_printer *printer, mt_code rc, mt_err *err);
