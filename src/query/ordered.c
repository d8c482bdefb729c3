/* The first rows are found as if no key had copies. Those with a newer copy that also passes the
 * filter are then dropped, and if too few remain, it starts over with many more. */
#include "query/ordered.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "model/column.h"
#include "model/schema.h"
#include "query/rows.h"

enum { GROWTH = 8, SMALLEST_PILE = 64 };

typedef struct {
    mt_hit hit;
    size_t start, size; /* Of its sort key. */
} entry;

/* Rows pile up unsorted, and are cut back whenever there are twice too many. */
typedef struct {
    mt_buffer entries, keys;
    bool full; /* Then no row after the last that was kept can be among the first. */
    mt_key_maker maker;
} pile;

typedef struct {
    const mt_terms *order;
    size_t limit;
    pile *piles;
} sorter;

static mt_bytes key_of(const pile *p, const entry *e)
{
    return (mt_bytes){p->keys.data + e->start, e->size};
}

static int compare_entries(const void *a, const void *b, void *p)
{
    const entry *x = a, *y = b;
    int order = mt_bytes_compare(key_of(p, x), key_of(p, y));
    order = order ? order : mt_key_compare(x->hit.key, y->hit.key);
    order = order ? order : MT_ORDER(x->hit.segment, y->hit.segment);
    return order ? order : MT_ORDER(x->hit.row, y->hit.row);
}

static bool add_entry(pile *p, mt_hit hit, mt_bytes key)
{
    mt_buffer_add(&p->entries, &(entry){hit, p->keys.size, key.size}, sizeof(entry));
    mt_buffer_add(&p->keys, key.data, key.size);
    return !p->entries.failed && !p->keys.failed;
}

static bool settle(pile *p, size_t limit)
{
    entry *entries = (entry *)p->entries.data;
    size_t count = p->entries.size / sizeof *entries;
    if (count)
        qsort_r(entries, count, sizeof *entries, compare_entries, p);
    p->full = count >= limit;
    count = MT_MIN(count, limit);
    mt_buffer keys = {0};
    for (entry *e = entries; count && e < entries + count; e++) {
        mt_buffer_add(&keys, key_of(p, e).data, e->size);
        e->start = keys.size - e->size;
    }
    mt_buffer_free(&p->keys);
    p->keys = keys;
    p->entries.size = count * sizeof *entries;
    return !keys.failed;
}

static mt_code offer(const sorter *s, pile *p, const mt_rows *block, size_t row, mt_err *err)
{
    MT_TRY(mt_terms_make_key(s->order, block->columns, row, &p->maker, err));
    mt_bytes key = mt_buffer_bytes(&p->maker.key);
    const entry *last = p->full ? (const entry *)p->entries.data + s->limit - 1 : NULL;
    int order = last ? mt_bytes_compare(key, key_of(p, last)) : -1;
    if (order > 0)
        return MT_OK;
    mt_hit hit = mt_rows_hit(block, row, 0);
    if (order == 0 && mt_key_compare(hit.key, last->hit.key) > 0)
        return MT_OK;
    bool added = add_entry(p, hit, key);
    if (added && p->entries.size / sizeof(entry) / 2 >= MT_MAX(s->limit, (size_t)SMALLEST_PILE))
        added = settle(p, s->limit);
    return added ? MT_OK : mt_out_of_memory(err);
}

/* Values often grow with the rows, as times do. Starting at the right end rules most out at once.
 */
static mt_code pile_block(void *context, const mt_rows *block, size_t lane, mt_err *err)
{
    const sorter *s = context;
    for (size_t i = 0; i < block->rows; i++) {
        size_t row = s->order->items->descending ? block->rows - 1 - i : i;
        if (mt_bits_get(block->selected, row))
            MT_TRY(offer(s, &s->piles[lane], block, row, err));
    }
    return MT_OK;
}

static mt_code find_first(const mt_selection *selection, const mt_terms *order, size_t limit,
                          mt_hits *out, mt_err *err)
{
    size_t lanes = mt_selection_lanes(selection);
    sorter s = {order, limit, calloc(lanes, sizeof(pile))};
    if (!s.piles)
        return mt_out_of_memory(err);
    mt_code rc = mt_selection_walk(selection, mt_terms_wanted(order), pile_block, &s, err);
    for (const pile *p = s.piles + 1; !rc && p < s.piles + lanes; p++)
        for (size_t i = 0; !rc && i < p->entries.size / sizeof(entry); i++)
            if (!add_entry(s.piles, ((const entry *)p->entries.data)[i].hit,
                           key_of(p, (const entry *)p->entries.data + i)))
                rc = mt_out_of_memory(err);
    if (!rc && !settle(s.piles, limit))
        rc = mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < s.piles->entries.size / sizeof(entry); i++)
        mt_hits_add(out, &((const entry *)s.piles->entries.data)[i].hit);
    for (pile *p = s.piles; p < s.piles + lanes; p++) {
        mt_buffer_free(&p->entries);
        mt_buffer_free(&p->keys);
        mt_key_maker_free(&p->maker);
    }
    free(s.piles);
    return rc ? rc : mt_hits_check(out, err);
}

static int compare_keys(const void *a, const void *b)
{
    return mt_key_compare(((const mt_hit *)a)->key, ((const mt_hit *)b)->key);
}

static mt_code drop_superseded(const mt_selection *selection, mt_hits *hits, mt_err *err)
{
    size_t count, copy_count, kept = 0;
    mt_hit *all = mt_hits_all(hits, &count);
    mt_hits copies = {0};
    mt_collector newest = {.limit = SIZE_MAX};
    uint64_t *passes = NULL;
    mt_code rc = mt_rows_copies(selection->version, all, count, &copies.items, err);
    mt_hits_all(&copies, &copy_count);
    if (!rc)
        rc = mt_hits_test(selection->version, &copies,
                          copy_count > count ? selection->filter : NULL, &passes, err);
    for (size_t i = 0; !rc && i < copy_count + count; i++)
        if ((i >= copy_count || mt_bits_get(passes, i)) &&
            !mt_collector_add(&newest,
                              i < copy_count ? mt_hits_at(&copies, i) : &all[i - copy_count]))
            rc = mt_out_of_memory(err);
    const mt_hit *winners = mt_collector_settle(&newest, &copy_count);
    for (size_t i = 0; !rc && i < count; i++) {
        const mt_hit *winner = bsearch(&all[i], winners, copy_count, sizeof *winners, compare_keys);
        if (winner->segment == all[i].segment && winner->row == all[i].row)
            all[kept++] = all[i];
    }
    hits->items.size = kept * sizeof *all;
    free(passes);
    mt_collector_free(&newest);
    mt_hits_free(&copies);
    return rc;
}

mt_code mt_rows_list_ordered(const mt_selection *selection, const mt_terms *order, size_t offset,
                             size_t limit, mt_buffer *hits, mt_err *err)
{
    size_t rows = selection->version->rows, wanted = MT_MIN(offset, rows) + MT_MIN(limit, rows),
           count = 0;
    mt_hits first = {0};
    mt_code rc = MT_OK;
    for (size_t tried = wanted, found; !rc && count < wanted; tried *= GROWTH) {
        first.items.size = 0;
        rc = find_first(selection, order, tried, &first, err);
        mt_hits_all(&first, &found);
        if (!rc && !mt_field_is_virtual_key(selection->version->key))
            rc = drop_superseded(selection, &first, err);
        mt_hits_all(&first, &count);
        if (found < tried)
            break;
    }
    if (!rc && count > offset)
        mt_buffer_add(hits, mt_hits_at(&first, offset),
                      MT_MIN(count - offset, limit) * sizeof(mt_hit));
    mt_hits_free(&first);
    return rc ? rc : mt_buffer_check(hits, err);
}

typedef struct {
    size_t place, leader;
} standing;

static int compare_standings(const void *a, const void *b, void *keys)
{
    const standing *x = a, *y = b;
    int order =
        mt_bytes_compare(mt_column_bytes(keys, x->leader), mt_column_bytes(keys, y->leader));
    return order ? order : MT_ORDER(x->place, y->place);
}

mt_code mt_hits_order(const mt_version *version, const mt_terms *order, const mt_terms *groups,
                      mt_hits *hits, mt_err *err)
{
    mt_column keys = {0}, group_keys = {0};
    mt_hits sorted = {.descending = hits->descending};
    standing *standings = calloc(hits->items.size / sizeof(mt_hit) + 1, sizeof *standings);
    mt_code rc =
        standings ? mt_terms_keys_of(order, version, hits, &keys, err) : mt_out_of_memory(err);
    if (!rc && groups->count)
        rc = mt_terms_keys_of(groups, version, hits, &group_keys, err);
    for (size_t q = 0; !rc && q < mt_hits_queries(hits); q++) {
        size_t first = mt_hits_start(hits, q), end = mt_hits_start(hits, q + 1);
        for (size_t i = first; i < end; i++) {
            bool follows = groups->count && i > first &&
                           mt_bytes_equal(mt_column_bytes(&group_keys, i),
                                          mt_column_bytes(&group_keys, i - 1));
            standings[i] = (standing){i, follows ? standings[i - 1].leader : i};
        }
        qsort_r(standings + first, end - first, sizeof *standings, compare_standings, &keys);
        for (size_t i = first; i < end; i++)
            mt_hits_add(&sorted, mt_hits_at(hits, standings[i].place));
        mt_hits_end_query(&sorted);
    }
    free(standings);
    mt_column_free(&keys);
    mt_column_free(&group_keys);
    return mt_hits_replace(hits, &sorted, rc, err);
}
