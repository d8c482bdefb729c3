/* Reads the fields of chosen rows. */
#pragma once

#include "query/collector.h"
#include "segment/version.h"

/* Appends the hits' values, in their order, to a column from mt_column_init for each field. A
 * row group that is not in memory is decoded once for all of its hits. */
mt_code mt_fetch(const mt_version *version, const mt_field *fields, size_t field_count,
                 const mt_hit *hits, size_t count, mt_column *out, mt_err *err);
