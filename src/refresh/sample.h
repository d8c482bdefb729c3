/* Estimates how much memory a row of each variable-size field takes, for load to plan by. */
#pragma once

#include "catalog/records.h"
#include "source/source.h"

/* Sets collection->row_sizes, from the first rows of a few fragments. */
mt_code mt_sample_row_sizes(mt_store *store, const mt_source *source, mt_arena *arena,
                            mt_collection_record *collection, mt_err *err);
