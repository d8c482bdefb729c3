/* Function outputs are read on demand, so a segment's files stay for as long as a version that has
 * it is open, even if the catalog has let it go. Thread-safe. */
#pragma once

#include "segment/site.h"

typedef struct mt_hold mt_hold;

/* NULL when memory runs out. */
mt_hold *mt_hold_take(mt_site *site, int64_t collection_id, int64_t segment_id);

/* The last one removes the files of a segment that is unwanted. Accepts NULL. */
void mt_hold_release(mt_hold *hold);

/* For a segment that is not in the catalog. True if it is held, and so will be removed later. */
bool mt_hold_postpones(mt_site *site, int64_t segment_id);
