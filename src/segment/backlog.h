/* What a load has made and not yet written to the cache. Writing takes about as long as decoding,
 * so the first answer does not wait for it. Thread-safe. */
#pragma once

#include "segment/lineage.h"
#include "segment/pins.h"

typedef struct {
    mt_pinned *sketch;
    mt_lineage sketch_name; /* Unknown if the sketch is not to be written. */
    mt_pinned *vectors;     /* Unless NULL, they go into the draft, and then leave memory. */
    mt_row_file *draft;
} mt_unwritten;

/* Takes over the pins and the draft. */
void mt_backlog_add(mt_site *site, mt_unwritten item);

/* Does nothing while sketches are being made. The pool may be NULL. */
void mt_backlog_write(mt_site *site, mt_pool *pool);
