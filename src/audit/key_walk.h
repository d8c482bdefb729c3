/* Goes through a version's live keys in ascending order. It takes four bytes for each row of the
 * segments that are not stored in that order. */
#pragma once

#include "query/collector.h"
#include "segment/version.h"

typedef struct {
    mt_hit newest; /* The row that a query gives for the present key. */
    size_t copies;

    const mt_version *version;
    struct mt_key_run *runs; /* A heap, whose first `left` have rows to come. */
    size_t left;
} mt_key_walk;

/* Close the walk even after a failure. */
mt_code mt_key_walk_open(const mt_version *version, mt_key_walk *out, mt_err *err);
void mt_key_walk_close(mt_key_walk *walk);

/* False after the last key. */
bool mt_key_walk_next(mt_key_walk *walk);
