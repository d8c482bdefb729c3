/* A segment's sketch of a vector field, which is what searches keep in memory. The vectors
 * themselves are decoded into the cache, and read from there a few at a time. Thread-safe. */
#pragma once

#include "segment/segment.h"

typedef enum {
    MT_SKETCH_IF_CACHED,
    MT_SKETCH_TO_CACHE,     /* Made only if it can be kept for the next process. */
    MT_SKETCH_TO_SERVE,     /* The vectors go into the cache too, */
    MT_SKETCH_WITH_VECTORS, /* and wait in memory until they are there. */
} mt_sketch_wish;

/* Pins the sketch, if it fits the budget. The field suits one. */
mt_code mt_segment_sketch(const mt_segment *segment, const mt_field *field, mt_sketch_wish wish,
                          mt_progress *progress, mt_err *err);

/* NULL unless it is pinned; else release it with mt_pinned_release. */
mt_pinned *mt_segment_pinned_sketch(const mt_segment *segment, const mt_field *field);

bool mt_originals_are_cached(const mt_segment *segment, const mt_field *field);

/* These append vectors from the cache. The first gives false if it has none, and the second how
 * many of the first rows it had. */
bool mt_originals_read(const mt_segment *segment, const mt_field *field, size_t first, size_t count,
                       mt_column *out);
size_t mt_originals_take(const mt_segment *segment, const mt_field *field, const uint32_t *rows,
                         size_t count, mt_column *out);
