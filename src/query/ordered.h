/* Listing rows, and sorting hits, by their fields. */
#pragma once

#include "query/terms.h"

/* As mt_rows_list, in the order of the terms and then of the keys. */
mt_code mt_rows_list_ordered(const mt_selection *selection, const mt_terms *order, size_t offset,
                             size_t limit, mt_buffer *hits, mt_err *err);

/* Sorts each query's hits, and leaves equal ones as they were. The hits of a group, if there are
 * groups, stay together and go by their first. */
mt_code mt_hits_order(const mt_version *version, const mt_terms *order, const mt_terms *groups,
                      mt_hits *hits, mt_err *err);
