/* Reads chosen rows from the source: each row group that holds any, once, and side by side. */
#pragma once

#include "segment/resolver.h"
#include "segment/site.h"

/* Appends the rows, which ascend and may repeat. */
mt_code mt_take_stored(mt_site *site, mt_store *store, mt_resolver *resolver, const mt_field *field,
                       const uint32_t *rows, size_t count, mt_column *out, mt_err *err);
