/* Prints the rows of queries and the hits of searches. */
#pragma once

#include "cli/arguments.h"
#include "cli/grid.h"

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
