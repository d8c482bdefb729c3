/* An inverted index: for each key, the rows that have it. Keys are in byte order, and so are their
 * rows in one array, which makes the rows of a range of keys one run. */
#pragma once

#include "base/intern.h"

typedef struct {
    mt_column keys;
    uint32_t *starts; /* Of each key's rows, and their end. */
    uint32_t *rows;
} mt_postings;

/* Starts as {0}. Running out of memory sticks, and fails the sealing. */
typedef struct {
    mt_intern keys;
    mt_buffer tallies, entries;
} mt_postings_builder;

/* Rows ascend. */
void mt_postings_add(mt_postings_builder *builder, mt_bytes key, uint32_t row);

/* The most memory that the builder and its postings will take, unless more is added. */
size_t mt_postings_peak(const mt_postings_builder *builder);

/* Whether it has too many entries to be sealed. */
bool mt_postings_overflow(const mt_postings_builder *builder);

/* Free the builder and the postings either way. */
mt_code mt_postings_seal(mt_postings_builder *builder, mt_postings *out, mt_err *err);
void mt_postings_builder_free(mt_postings_builder *builder);
void mt_postings_free(mt_postings *postings);
size_t mt_postings_memory(const mt_postings *postings);

/* The place in `rows` before, or after, the keys that start with the prefix. */
size_t mt_postings_seek(const mt_postings *postings, mt_bytes prefix, bool after);
