/* A chunk's dictionary, and the pages that index it.
 *
 * Distinct values, such as vectors and keys, make a dictionary that already is the first rows of
 * the chunk. So one of fixed width is put "in place", where those rows belong, and as long as the
 * indices count 0, 1, 2 nothing is copied. It moves out when anything else is to be written there.
 */
#pragma once

#include "codec/parquet/values.h"

typedef struct {
    bool loaded, in_place;
    size_t count;
    size_t first_row;  /* In the output column, if in place. */
    mt_column entries; /* Otherwise. Has the layout of the output column. */
} mt_parquet_dictionary;

/* Call before writing to the end of the column by other means. */
mt_code mt_parquet_dictionary_make_way(mt_parquet_dictionary *dictionary, const mt_column *column,
                                       mt_err *err);

/* Appends the count values that the page's indices name. Their rows are reserved. */
mt_code mt_parquet_dictionary_decode(mt_parquet_dictionary *dictionary, mt_cursor body,
                                     size_t count, mt_parquet_values *values, mt_err *err);
