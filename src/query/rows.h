/* Counting and listing the rows of a selection. */
#pragma once

#include "query/selection.h"

mt_code mt_rows_count(const mt_selection *selection, uint64_t *out, mt_err *err);

/* Appends to `hits` the rows from `offset`, by ascending key, one for each key. */
mt_code mt_rows_list(const mt_selection *selection, size_t offset, size_t limit, mt_buffer *hits,
                     mt_err *err);

/* Sets the bit of every live copy of the hits' keys. `marks` has NULL or a bit set for each
 * segment; missing ones are allocated, and the caller frees them. */
mt_code mt_rows_mark_keys(mt_version *version, const mt_hit *hits, size_t count, uint64_t **marks,
                          mt_err *err);

/* Appends every live copy of the hits' keys, in any order. */
mt_code mt_rows_copies(mt_version *version, const mt_hit *hits, size_t count, mt_buffer *out,
                       mt_err *err);

/* Appends, for each key in turn, its row's value of a field. A key that is absent, or whose value
 * is null, is an error. */
mt_code mt_rows_look_up(mt_version *version, const mt_field *field, const mt_value *keys,
                        size_t count, mt_column *out, mt_err *err);
