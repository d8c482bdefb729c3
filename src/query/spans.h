/* Cuts candidate rows into the pieces that threads take. */
#pragma once

#include "query/candidates.h"

typedef struct {
    const mt_candidates *candidates;
    size_t start, end;
    size_t bytes; /* What it reads from the source. */
} mt_span;

/* Starts as {0}. */
typedef struct {
    mt_span *items;
    size_t count;
    size_t rows, most_rows; /* In all and in one, from the word boundary before each. */
    bool streams;
} mt_spans;

/* `read` has every field that will be read, the filter's too. */
mt_code mt_spans_cut(const mt_version *version, const mt_candidates *candidates, mt_wanted read,
                     mt_arena *arena, mt_spans *out, mt_err *err);

/* About the bytes of one of the segment's values; at least 1. */
mt_code mt_spans_row_size(const mt_version *version, const mt_segment *segment,
                          const mt_field *field, size_t *out, mt_err *err);
