/* Walks the rows that are live and pass a filter, in blocks, on all threads. */
#pragma once

#include "filter/filter.h"
#include "query/collector.h"
#include "segment/version.h"

typedef struct {
    mt_version *version;
    const mt_filter *filter;         /* NULL matches all. */
    const uint64_t *const *excluded; /* NULL, or for each segment NULL or rows to leave out. */
} mt_selection;

typedef struct {
    const mt_segment *segment;
    uint32_t segment_index;
    size_t first, rows;
    const uint64_t *selected; /* Bit 0 is row `first`. At least one is set. */
    const mt_pinned *vectors; /* Of those rows, if a field was asked for. */
} mt_block;

typedef mt_code mt_block_visitor(void *context, const mt_block *block, size_t lane, mt_err *err);

/* A visitor's lane is below this. */
static inline size_t mt_selection_lanes(const mt_selection *selection)
{
    return MT_MAX(mt_pool_lanes(selection->version->readers),
                  mt_pool_lanes(selection->version->site->pool));
}

/* `vectors` is a field for the visitor to read, or NULL. Without one, blocks share no word of rows.
 */
mt_code mt_selection_walk(const mt_selection *selection, const mt_field *vectors,
                          mt_block_visitor *visit, void *context, mt_err *err);

/* Sets the selected rows in each segment's bitset. */
mt_code mt_selection_mark(const mt_selection *selection, uint64_t **marks, mt_err *err);

static inline mt_hit mt_block_hit(const mt_block *block, size_t row, float cost)
{
    row += block->first;
    return (mt_hit){mt_segment_key(block->segment, row), mt_segment_time(block->segment, row),
                    block->segment_index, (uint32_t)row, cost};
}

/* Compiles "the key is one of these". */
mt_code mt_filter_of_keys(const mt_version *version, const mt_value *keys, size_t count,
                          mt_filter **out, mt_err *err);
