/* What every read starts with: a version to read, and a compiled filter. */
#pragma once

#include "engine/result.h"
#include "query/selection.h"

typedef struct {
    mt_handle handle;
    mt_result *result; /* Holds the version. */

    bool iterating;
    mt_selection selection;
    mt_arena scratch;
    mt_buffer filters; /* Every one that was compiled. */
} mt_reading;

/* End the reading even after a failure. */
mt_code mt_reading_begin(mt_engine *engine, const mt_read *read, mt_reading *out, mt_err *err);

/* The filter lasts until the reading ends. */
mt_code mt_reading_compile(mt_reading *reading, mt_expression expression, const mt_filter **out,
                           mt_err *err);

/* Makes a column's rows the queries, for as long as the reading lasts. */
mt_code mt_reading_keep_vectors(mt_reading *reading, const mt_field *field,
                                const mt_column *vectors, mt_nearest *out, mt_err *err);

/* Hands the result over if rc is MT_OK and `out` is not NULL, and frees the rest. Returns rc. */
mt_code mt_reading_end(mt_engine *engine, mt_reading *reading, mt_code rc, mt_result **out);
