/* A sparse vector is a run of entries, by ascending index, at any alignment. */
#pragma once

#include <string.h>

#include "mtable/types.h"

static inline size_t mt_sparse_count(mt_bytes vector)
{
    return vector.size / sizeof(mt_sparse_entry);
}

static inline mt_sparse_entry mt_sparse_at(mt_bytes vector, size_t i)
{
    mt_sparse_entry entry;
    memcpy(&entry, vector.data + i * sizeof entry, sizeof entry);
    return entry;
}

static inline bool mt_sparse_is_well_formed(mt_bytes vector)
{
    for (size_t i = 1; i < mt_sparse_count(vector); i++)
        if (mt_sparse_at(vector, i - 1).index >= mt_sparse_at(vector, i).index)
            return false;
    return vector.size % sizeof(mt_sparse_entry) == 0;
}

/* The sum of its values. */
static inline float mt_sparse_length(mt_bytes vector)
{
    double sum = 0;
    for (size_t i = 0; i < mt_sparse_count(vector); i++)
        sum += mt_sparse_at(vector, i).value;
    return (float)sum;
}
