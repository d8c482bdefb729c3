/* The structures that a collection's index definitions call for in each of its segments. */
#pragma once

#include "segment/version.h"

/* Builds what is missing of one index, as far as memory allows. */
mt_code mt_version_build_index(mt_version *version, const mt_index_info *index,
                               mt_progress *progress, mt_err *err);

/* The rows of the segments that need nothing more for it. */
uint64_t mt_version_indexed_rows(const mt_version *version, const mt_index_info *index);

/* Frees the structures that none of the collection's indexes calls for, learnt ones too. */
void mt_version_retain_indexes(mt_version *version, const mt_collection_info *collection);
