/* The inverted lists of several segments together, in blocks for sift_block. A list of each segment
 * alone would fill few of a block's lanes, and cost a cache miss each.
 *
 * Rows are numbered across the segments, which here are members. Each starts at a multiple of 64.
 */
#pragma once

#include "index/ivf/encode.h"

#define MT_NO_SLOT UINT32_MAX

typedef struct {
    size_t member_count, list_count; /* With the one after the centroids'. */
    size_t block_size;
    uint32_t *starts; /* Of each member's rows, and their end. */
    uint32_t *firsts; /* Each list's first block, and their end. */
    uint8_t *blocks;
    uint32_t *rows;  /* Of each lane of each block. */
    uint32_t *slots; /* Each row's place among those, or MT_NO_SLOT. */
} mt_lists;

/* At most this much. */
size_t mt_lists_memory(const mt_quantiser_shape *shape, size_t members, size_t rows);

/* Takes the records of each member. Free *out either way. */
mt_code mt_lists_build(const mt_quantiser_shape *shape, const mt_bytes *members, size_t count,
                       mt_lists *out, mt_err *err);
void mt_lists_free(mt_lists *lists);

/* Writes the records of the members back, where there is room for them and not NULL. */
void mt_lists_unpack(const mt_lists *lists, const mt_quantiser_shape *shape,
                     uint8_t *const *members, const size_t *rows);

/* Some of the lists' rows. */
typedef struct {
    uint32_t *lanes;  /* Of each block, as bits. */
    uint32_t *counts; /* In each list, */
    size_t rows;      /* and in all. */
} mt_list_rows;

/* From a set of rows, or NULL, for each member. False when memory runs out. */
bool mt_lists_select(const mt_lists *lists, const uint64_t *const *members, mt_arena *arena,
                     mt_list_rows *out);

static inline bool mt_list_rows_have(const mt_list_rows *rows, uint32_t slot)
{
    return slot != MT_NO_SLOT && rows->lanes[slot / MT_BLOCK_LANES] >> slot % MT_BLOCK_LANES & 1;
}

static inline size_t mt_lists_member_of(const mt_lists *lists, uint32_t row)
{
    size_t low = 0;
    for (size_t left = lists->member_count; left > 1; left -= left / 2)
        low += lists->starts[low + left / 2] <= row ? left / 2 : 0;
    return low;
}

/* The factors follow them. */
static inline float *mt_lists_terms(const mt_lists *lists, size_t block)
{
    return (float *)(lists->blocks + (block + 1) * lists->block_size) - 2 * MT_BLOCK_LANES;
}
