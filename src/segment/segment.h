/* A loaded segment: its columns, and which of its rows are live. Immutable. */
#pragma once

#include "segment/columns.h"

typedef struct {
    atomic_size_t references;
    mt_site *site;
    int64_t id, manifest_version;
    size_t rows, live_rows;
    uint64_t *live;
    mt_columns *columns;
    struct mt_hold *hold;        /* If it has function outputs. */
    const mt_column *keys;       /* NULL if they are virtual. */
    const mt_column *timestamps; /* NULL if every row has commit_time. */
    uint64_t commit_time;
    bool keys_ascend;
} mt_segment;

void mt_segment_release(mt_segment *segment);

static inline mt_key mt_segment_key(const mt_segment *segment, size_t row)
{
    return segment->keys ? mt_key_at(segment->keys, row)
                         : (mt_key){.number = mt_virtual_key(segment->id, row)};
}

static inline uint64_t mt_segment_time(const mt_segment *segment, size_t row)
{
    return segment->timestamps ? (uint64_t)mt_column_int(segment->timestamps, row)
                               : segment->commit_time;
}

/* False if the key is certainly not in the segment. */
bool mt_segment_may_hold(const mt_segment *segment, mt_key key);

/* Rows of a field, borrowed where it is pinned and read from the source where not. */
typedef struct {
    mt_column values;

    mt_pinned *pinned;
    mt_column read;
} mt_window;

/* `first` is a multiple of 64, and bit 0 of `wanted`. Rows that are not wanted may hold anything,
 * so row groups without any are not read. Close the window even after a failure. */
mt_code mt_window_open(const mt_segment *segment, const mt_field *field, size_t first, size_t count,
                       const uint64_t *wanted, mt_window *out, mt_err *err);

void mt_window_close(mt_window *window);

/* Clearing *more ends the reading. */
typedef mt_code mt_column_visitor(void *context, size_t first, const mt_column *values, bool *more,
                                  mt_err *err);

/* Shows all rows in order, a window at a time. Deleted ones too, since a later version may bring
 * them back. row_size is the sampled size of a value. */
mt_code mt_segment_read_all(const mt_segment *segment, const mt_field *field, size_t row_size,
                            mt_progress *progress, mt_column_visitor *visit, void *context,
                            mt_err *err);

/* True if a window on the field would read from the source. */
bool mt_segment_streams(const mt_segment *segment, const mt_field *field);

/* Appends the listed rows, which ascend and may repeat, of a field that is not pinned. */
mt_code mt_segment_take(const mt_segment *segment, const mt_field *field, const uint32_t *rows,
                        size_t count, mt_column *out, mt_err *err);
