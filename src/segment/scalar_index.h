/* A segment's index on a scalar field or a JSON path. It lives among the pins, so versions of the
 * segment share it, and it makes way when memory is short. */
#pragma once

#include "filter/clues.h"
#include "segment/segment.h"

typedef struct {
    mt_accessor of;
    enum {
        MT_INDEX_VALUES,
        MT_INDEX_SUBSTRINGS, /* Every three bytes of a text. */
        MT_INDEX_TERMS,      /* What the field's analyzer makes of it. */
    } holds;
} mt_scalar_index;

/* Reads an index's parameters. The schema outlives *out. */
mt_code mt_scalar_index_define(const mt_schema *schema, const mt_field *field, mt_pairs params,
                               mt_arena *arena, mt_scalar_index *out, mt_err *err);

/* Its ID among the pins. */
int64_t mt_scalar_index_id(const mt_scalar_index *index);

/* Builds it unless it is there or does not fit. row_size is that of the field's values. */
mt_code mt_scalar_index_build(const mt_segment *segment, const mt_scalar_index *index,
                              size_t row_size, mt_progress *progress, mt_err *err);

/* As an mt_clue_reader. A JSON path that is asked for again and again gets an index unasked, and so
 * does a text whose terms are. */
mt_suspects mt_scalar_index_read(const mt_segment *segment, const mt_clue *clue);
