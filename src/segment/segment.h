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
    const mt_column *keys;       /* NULL if they are virtual. */
    const mt_column *timestamps; /* NULL if every row has commit_time. */
    uint64_t commit_time;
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

/* Gives rows of a field: borrowed where it is pinned, else read into `scratch`, which comes from
 * mt_column_init and can be used again. `first` is a multiple of 64. */
mt_code mt_segment_view(const mt_segment *segment, const mt_field *field, size_t first,
                        size_t count, mt_column *scratch, mt_pinned *out, mt_err *err);

/* Appends the listed rows, which ascend and may repeat. */
mt_code mt_segment_take(const mt_segment *segment, const mt_field *field, const uint32_t *rows,
                        size_t count, mt_column *out, mt_err *err);
