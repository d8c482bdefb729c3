/* Removes files of the data directory that the catalog does not refer to: those of old versions,
 * and those of refreshes that failed or were killed. A failure is only logged; the next sweep
 * tries again. */
#pragma once

#include "catalog/catalog.h"
#include "segment/site.h"

/* Nothing else may be writing or loading the collection, which need not exist any more. */
void mt_sweep_collection(mt_site *site, mt_catalog *catalog, int64_t collection_id);

/* For start-up, before anything else runs. */
void mt_sweep_everything(mt_site *site, mt_catalog *catalog);
