/* Rows of a version, and putting them in stored order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A row that may be among a query's best. */
typedef struct {
    uint32_t segment, row, query;
    float floor; /* Of its cost; NaN if unknown. */
} mt_prospect;

static inline uint64_t mt_place_of(const mt_prospect *prospect)
{
    return (uint64_t)prospect->segment << 32 | prospect->row;
}

/* Stable. `spare` is as long. Gives whichever of the two arrays has the result. */
mt_prospect *mt_sort_by_place(mt_prospect *items, mt_prospect *spare, size_t count);
