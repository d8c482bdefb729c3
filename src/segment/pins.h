/* Columns and indexes that are kept in memory. Keys and timestamps are essential and stay. The
 * others make way for them, the last pinned first, so a reader holds the one that it uses.
 * Thread-safe. */
#pragma once

#include "index/postings.h"
#include "index/sketch.h"
#include "index/sparse.h"
#include "segment/site.h"
#include "store/row_file.h"

typedef struct {
    mt_column values;
    mt_postings postings;
    mt_sparse_index sparse;
    mt_sketch sketch; /* Over the blob. */
    mt_blob blob;
    mt_row_file *_Atomic originals; /* Of the sketch's vectors, once the cache holds them. */
} mt_pinned;

#define MT_SKETCH_PIN (INT64_C(1) << 62)

/* The pins of one fragment. A column's ID is its field's, that of a sketch or a sparse index has
 * MT_SKETCH_PIN set as well, and a scalar index's is negative. */
typedef struct mt_pins mt_pins;

/* NULL when memory runs out. */
mt_pins *mt_pins_new(mt_site *site);
mt_pins *mt_pins_share(mt_pins *pins);
void mt_pins_release(mt_pins *pins);

/* NULL unless it is pinned. Release it afterwards; releasing accepts NULL. */
mt_pinned *mt_pins_find(const mt_pins *pins, int64_t id);
mt_pinned *mt_pinned_share(mt_pinned *pinned);
void mt_pinned_release(mt_pinned *pinned);

/* Unpins one that was kept, unless it has already made way. The caller still releases it. */
void mt_pinned_drop(mt_pinned *pinned);

/* An empty pin to fill and keep, and to release either way. *out is NULL if one that is not
 * essential does not fit. */
mt_code mt_pins_reserve(mt_pins *pins, int64_t id, size_t bytes, bool essential, mt_pinned **out,
                        mt_err *err);

/* Raises the reservation of one that is not essential to `bytes`, if that fits. */
bool mt_pins_grow(mt_pinned *pinned, size_t bytes);

/* `bytes` corrects the size that was reserved. */
void mt_pins_keep(mt_pinned *pinned, size_t bytes);

/* Counts how often an index was missed. Only the first few are counted; the others give 0. */
size_t mt_pins_count_wish(mt_pins *pins, int64_t id);

/* Lets go of the indexes whose IDs are not listed, and forgets the wishes. */
void mt_pins_retain_indexes(mt_pins *pins, const int64_t *ids, size_t count);

/* Charges or refunds other memory that a load cannot do without. */
mt_code mt_site_charge_essential(mt_site *site, size_t bytes, mt_err *err);
void mt_site_refund_essential(mt_site *site, size_t bytes);
