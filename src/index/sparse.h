/* A segment's inverted index of sparse vectors: for each index of theirs, here a term, the rows
 * that have it. Immutable once it is built. */
#pragma once

#include "base/error.h"
#include "base/random.h"

typedef struct {
    uint32_t term, count; /* A slot is free if the count is 0. */
    uint64_t start;       /* Of its postings. */
    float least, most;    /* Of its values. */
    float thinnest;       /* The least of a row's length over its value. */
} mt_posting_list;

typedef struct {
    uint32_t row;
    float value;
} mt_posting;

/* Starts as {0}. */
typedef struct {
    mt_posting_list *terms; /* A hash table. */
    size_t capacity, term_count, posting_count, rows;
    mt_posting *postings;
    float *lengths; /* Each row's: the sum of its values. */
    double total_length;
} mt_sparse_index;

/* It is built in two passes over all rows, in order. False when memory runs out. */
bool mt_sparse_index_count(mt_sparse_index *index, const mt_column *vectors);
bool mt_sparse_index_make_room(mt_sparse_index *index);
void mt_sparse_index_fill(mt_sparse_index *index, size_t first, const mt_column *vectors);
void mt_sparse_index_free(mt_sparse_index *index);

/* Once it is built, as far as the first pass has come. */
size_t mt_sparse_index_memory(const mt_sparse_index *index);

/* The term's slot, or the free one where it belongs. The index has counted a row. */
static inline mt_posting_list *mt_sparse_index_slot(const mt_sparse_index *index, uint32_t term)
{
    size_t at = mt_scramble(term) & (index->capacity - 1);
    while (index->terms[at].count && index->terms[at].term != term)
        at = (at + 1) & (index->capacity - 1);
    return &index->terms[at];
}
