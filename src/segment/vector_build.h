/* Builds a version's vector index from its sketches. A segment is encoded once: its records come
 * from the index before, or from the cache. */
#pragma once

#include "segment/vector_index.h"

/* With fewer rows an exact search is as fast. */
enum { MT_FEWEST_INDEXED_ROWS = 20000 };

/* *out is NULL if the version's index is up to date, or if none is worth having or fits. Otherwise
 * it is not yet attached, and its share is not yet set. */
mt_code mt_vector_index_build(const mt_version *version, const mt_field *field, mt_metric metric,
                              mt_progress *progress, mt_vector_index **out, mt_err *err);
