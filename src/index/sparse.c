/* While postings are filled in, a term's start is the place of its next one. */
#include "index/sparse.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "model/sparse.h"

enum { FIRST_CAPACITY = 64 };

static bool grow(mt_sparse_index *index)
{
    mt_posting_list *old = index->terms,
                    *terms =
                        calloc(MT_MAX(2 * index->capacity, (size_t)FIRST_CAPACITY), sizeof *terms);
    if (!terms)
        return false;
    size_t old_capacity = index->capacity;
    index->terms = terms;
    index->capacity = MT_MAX(2 * old_capacity, (size_t)FIRST_CAPACITY);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].count)
            *mt_sparse_index_slot(index, old[i].term) = old[i];
    free(old);
    return true;
}

bool mt_sparse_index_count(mt_sparse_index *index, const mt_column *vectors)
{
    for (size_t row = 0; row < vectors->rows; row++) {
        mt_bytes vector = mt_column_bytes(vectors, row);
        while (4 * (index->term_count + mt_sparse_count(vector)) >= 3 * index->capacity)
            if (!grow(index))
                return false;
        for (size_t i = 0; i < mt_sparse_count(vector); i++) {
            uint32_t term = mt_sparse_at(vector, i).index;
            mt_posting_list *slot = mt_sparse_index_slot(index, term);
            slot->term = term;
            index->term_count += slot->count++ == 0;
        }
        index->posting_count += mt_sparse_count(vector);
    }
    index->rows += vectors->rows;
    return true;
}

bool mt_sparse_index_make_room(mt_sparse_index *index)
{
    uint64_t start = 0;
    for (mt_posting_list *term = index->terms; term < index->terms + index->capacity; term++) {
        *term = (mt_posting_list){term->term, term->count, start, INFINITY, -INFINITY, INFINITY};
        start += term->count;
    }
    index->postings = mt_alloc_rows(index->posting_count * sizeof *index->postings);
    index->lengths = mt_alloc_rows(index->rows * sizeof *index->lengths);
    return index->postings && index->lengths;
}

void mt_sparse_index_fill(mt_sparse_index *index, size_t first, const mt_column *vectors)
{
    for (size_t row = 0; row < vectors->rows; row++) {
        mt_bytes vector = mt_column_bytes(vectors, row);
        float length = index->lengths[first + row] = mt_sparse_length(vector);
        index->total_length += length;
        for (size_t i = 0; i < mt_sparse_count(vector); i++) {
            mt_sparse_entry entry = mt_sparse_at(vector, i);
            mt_posting_list *term = mt_sparse_index_slot(index, entry.index);
            index->postings[term->start++] = (mt_posting){(uint32_t)(first + row), entry.value};
            term->least = entry.value < term->least ? entry.value : term->least;
            term->most = entry.value > term->most ? entry.value : term->most;
            term->thinnest =
                length / entry.value < term->thinnest ? length / entry.value : term->thinnest;
        }
    }
    for (size_t i = 0; first + vectors->rows == index->rows && i < index->capacity; i++)
        index->terms[i].start -= index->terms[i].count;
}

size_t mt_sparse_index_memory(const mt_sparse_index *index)
{
    return index->capacity * sizeof *index->terms + index->posting_count * sizeof *index->postings +
           index->rows * sizeof *index->lengths;
}

void mt_sparse_index_free(mt_sparse_index *index)
{
    free(index->terms);
    free(index->postings);
    free(index->lengths);
    *index = (mt_sparse_index){0};
}
