/* Names for the cache entries that are made from a segment's column. */
#pragma once

#include "segment/segment.h"
#include "store/cache.h"

/* A digest of all that the values depend on. Starts as {0}. */
typedef struct {
    bool known; /* False without a cache, or if a file has no version. */
    mt_digest digest;
} mt_lineage;

/* Reads the field's footers. */
mt_code mt_lineage_of(const mt_segment *segment, const mt_field *field, mt_lineage *out,
                      mt_err *err);

/* That of something made from it, and from `more`. */
mt_lineage mt_lineage_derive(mt_lineage from, const char *what, const void *more, size_t size);
