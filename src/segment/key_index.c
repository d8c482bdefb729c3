/* Rows are numbered from 1 across the segments, and chained by hash. Unlike open addressing, that
 * needs no key compared to build, and stays fast however often a key repeats. */
#include "segment/key_index.h"

#include <stdlib.h>

enum { SHARE_OF_BUDGET = 4, AHEAD = 16 };

struct mt_key_index {
    atomic_size_t references;
    mt_site *site;
    size_t bytes, segment_count;
    unsigned shift;
    uint32_t *starts, *earlier;
    _Atomic uint32_t *heads;
};

typedef struct {
    const mt_key_index *index;
    mt_segment *const *segments;
} builder;

static _Atomic uint32_t *head_of(const mt_key_index *index, mt_key key)
{
    return &index->heads[mt_key_hash(key) >> index->shift];
}

static mt_code add_segment(void *context, size_t s, size_t lane, mt_err *err)
{
    (void)lane, (void)err;
    const builder *b = context;
    const mt_segment *segment = b->segments[s];
    _Atomic uint32_t *heads[AHEAD];
    for (size_t first = 0; first < segment->rows; first += AHEAD) {
        size_t count = MT_MIN((size_t)AHEAD, segment->rows - first);
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(heads[i] = head_of(b->index, mt_segment_key(segment, first + i)), 1);
        for (uint32_t i = 0, number = b->index->starts[s] + (uint32_t)first; i < count;
             i++, number++)
            b->index->earlier[number] =
                atomic_exchange_explicit(heads[i], number, memory_order_relaxed);
    }
    return MT_OK;
}

mt_key_index *mt_key_index_build(mt_site *site, mt_segment *const *segments, size_t count)
{
    size_t rows = 0, bits = 1;
    for (size_t s = 0; s < count; s++)
        rows += segments[s]->rows;
    while ((size_t)3 << bits < 2 * rows)
        bits++;
    size_t heads = (size_t)1 << bits, bytes = (heads + count + rows + 1) * sizeof(uint32_t);
    if (rows >= UINT32_MAX || bytes > site->resident.limit / SHARE_OF_BUDGET ||
        !mt_budget_reserve(&site->resident, bytes))
        return NULL;
    mt_key_index *index = malloc(sizeof *index);
    uint32_t *words = index ? mt_alloc_rows(bytes) : NULL;
    if (!words) {
        mt_budget_settle(&site->resident, bytes, 0);
        free(index);
        return NULL;
    }
    memset(words, 0, heads * sizeof *words);
    *index = (mt_key_index){1,
                            site,
                            bytes,
                            count,
                            64 - (unsigned)bits,
                            words + heads,
                            words + heads + count,
                            (_Atomic uint32_t *)words};
    for (size_t s = 0, start = 1; s < count; start += segments[s++]->rows)
        index->starts[s] = (uint32_t)start;
    mt_pool_run(site->pool, count, add_segment, &(builder){index, segments}, &(mt_err){0});
    return index;
}

mt_key_index *mt_key_index_share(mt_key_index *index)
{
    if (index)
        index->references++;
    return index;
}

void mt_key_index_release(mt_key_index *index)
{
    if (!index || atomic_fetch_sub(&index->references, 1) > 1)
        return;
    mt_budget_settle(&index->site->resident, index->bytes, 0);
    free((void *)index->heads);
    free(index);
}

static mt_place_of_row place_of(const mt_key_index *index, uint32_t number)
{
    size_t low = 0;
    for (size_t left = index->segment_count; left > 1; left -= left / 2)
        low += index->starts[low + left / 2] <= number ? left / 2 : 0;
    return (mt_place_of_row){(uint32_t)low, number - index->starts[low]};
}

/* Several chains advance in turn, so that their cache misses overlap. */
void mt_key_index_find(const mt_key_index *index, mt_segment *const *segments, const mt_value *keys,
                       size_t count, mt_buffer *places)
{
    for (size_t first = 0; first < count; first += AHEAD) {
        size_t chains = MT_MIN((size_t)AHEAD, count - first);
        uint32_t numbers[AHEAD];
        mt_place_of_row at[AHEAD];
        mt_key found[AHEAD];
        for (size_t i = 0; i < chains; i++)
            numbers[i] = atomic_load_explicit(head_of(index, mt_key_of_value(keys[first + i])),
                                              memory_order_relaxed);
        for (bool more = true; more;) {
            more = false;
            for (size_t i = 0; i < chains; i++) {
                if (!numbers[i])
                    continue;
                __builtin_prefetch(&index->earlier[numbers[i]]);
                at[i] = place_of(index, numbers[i]);
                found[i] = mt_segment_key(segments[at[i].segment], at[i].row);
            }
            for (size_t i = 0; i < chains; i++) {
                if (!numbers[i])
                    continue;
                if (mt_key_compare(found[i], mt_key_of_value(keys[first + i])) == 0)
                    mt_buffer_add(places, &at[i], sizeof at[i]);
                more |= (numbers[i] = index->earlier[numbers[i]]) != 0;
            }
        }
    }
}
