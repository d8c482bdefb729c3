/* Rows of cells on standard output, as an aligned table or as CSV. The first row is the header.
 * Users' text stays text: a table escapes control characters, and CSV disarms formulas. */
#pragma once

#include "base/buffer.h"

/* Starts as {.csv = ...}. */
typedef struct {
    bool csv;
    bool keeps_lines; /* CSV then stays in `text`, and is not printed. */

    size_t columns; /* Known once the header has ended. */
    size_t cells;
    mt_buffer text; /* A table's cells so far, each ending with a NUL; or CSV's present row. */
} mt_grid;

typedef enum {
    MT_CELL_NULL,
    MT_CELL_TEXT,
    MT_CELL_JSON, /* Numbers, lists and objects. A table cuts long ones short. */
} mt_cell_kind;

void mt_grid_add(mt_grid *grid, mt_cell_kind kind, mt_bytes cell);
void mt_grid_add_text(mt_grid *grid, const char *text);
void mt_grid_add_number(mt_grid *grid, uint64_t number);
void mt_grid_end_row(mt_grid *grid);

/* Prints what is left if rc is MT_OK, and frees the grid. Returns the outcome. */
mt_code mt_grid_finish(mt_grid *grid, mt_code rc, mt_err *err);

/* Prints a line and empties the buffer. On a terminal, control characters are escaped. */
void mt_print_line(mt_buffer *line);

/* Fails if a write to standard output has. */
mt_code mt_check_output(mt_err *err);
