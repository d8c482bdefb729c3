/* A hash table from a real key to its rows in all segments of a version, so that a look-up takes no
 * longer as they grow in number. It does not depend on deletes, so versions share it. Immutable. */
#pragma once

#include "segment/segment.h"

typedef struct mt_key_index mt_key_index;

typedef struct {
    uint32_t segment, row; /* The segment by its place in the version. */
} mt_place_of_row;

/* NULL if it would take too much of the memory budget. */
mt_key_index *mt_key_index_build(mt_site *site, mt_segment *const *segments, size_t count);

/* Both accept NULL. */
mt_key_index *mt_key_index_share(mt_key_index *index);
void mt_key_index_release(mt_key_index *index);

/* Appends the place of every copy of the keys, live or not. `segments` have the keys that it was
 * built from. */
void mt_key_index_find(const mt_key_index *index, mt_segment *const *segments, const mt_value *keys,
                       size_t count, mt_buffer *places);
