/* What a command has to say, as facts and tables, in any output format.
 *
 * As JSON, a report is one object, whose members are the facts and a list for each table; a table
 * without a name is a line for each row instead. CSV holds the last table alone. */
#pragma once

#include "cli/arguments.h"
#include "cli/grid.h"

/* Starts as {.format = ...}. Failure sticks. */
typedef struct {
    mt_output_format format;
    bool omits_nulls; /* From JSON. */
    mt_grid grid;
    mt_buffer json, cell;
    const char *const *header; /* Ends with NULL. Without one, cells are facts. */
    const char *fact;
    size_t column, rows;
    bool by_line, shown, printed;
} mt_report;

/* Names the fact whose value is the next cell. Facts come before tables. */
mt_report *mt_report_fact(mt_report *report, const char *name);
void mt_report_table(mt_report *report, const char *name, bool last, const char *const *header);

/* NULL is null. */
void mt_report_text(mt_report *report, const char *text);
void mt_report_number(mt_report *report, uint64_t number);
void mt_report_real(mt_report *report, double number);
void mt_report_value(mt_report *report, mt_value value);

/* Takes what was written to report->cell: JSON, or text. */
void mt_report_take(mt_report *report, mt_cell_kind kind);

/* Prints what is left if rc is MT_OK, and frees the report. Returns the outcome. */
mt_code mt_report_finish(mt_report *report, mt_code rc, mt_err *err);
