/* A query takes plain hits, best first, while their groups have room and their keys are new. If
 * that leaves room, it searches again, for more hits, among the rows of just the groups that could
 * still take one. */
#include "query/groups.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "base/intern.h"
#include "model/column.h"

enum { SPARE = 4, FEWEST_HITS = 128, HITS_AT_ONCE = 1 << 20 };

/* What one query has taken. */
typedef struct {
    mt_group_rule rule;
    mt_intern groups, keys;
    size_t *sizes;
    size_t taken;
} harvest;

static bool has_room(const harvest *h, size_t group)
{
    return group == SIZE_MAX ? h->groups.count < h->rule.limit : h->sizes[group] < h->rule.size;
}

static mt_bytes key_bytes(const mt_key *key)
{
    return key->text.size
               ? key->text
               : (mt_bytes){(const uint8_t *)&key->number, key->number ? sizeof key->number : 0};
}

static mt_code take(harvest *h, const mt_hits *hits, const mt_column *groups, size_t query,
                    mt_hits *out, mt_err *err)
{
    for (size_t i = mt_hits_start(hits, query); i < mt_hits_start(hits, query + 1); i++) {
        const mt_hit *hit = mt_hits_at(hits, i);
        mt_bytes group = mt_column_bytes(groups, i);
        if (!has_room(h, mt_intern_find(&h->groups, group)) ||
            mt_intern_add(&h->keys, key_bytes(&hit->key)) < h->taken)
            continue;
        size_t number = mt_intern_add(&h->groups, group);
        if (number == SIZE_MAX || h->keys.failed)
            return mt_out_of_memory(err);
        h->sizes[number]++;
        h->taken++;
        mt_hits_add(out, hit);
    }
    return MT_OK;
}

typedef struct {
    const harvest *harvest;
    uint64_t **rows;
} marker;

static mt_code mark_open(void *context, const mt_rows *block, size_t lane, mt_err *err)
{
    (void)lane;
    const marker *m = context;
    mt_key_maker maker = {0};
    mt_code rc = MT_OK;
    MT_EACH_BIT (row, block->selected, block->rows) {
        if ((rc = mt_terms_make_key(m->harvest->rule.terms, block->columns, row, &maker, err)))
            break;
        if (has_room(m->harvest, mt_intern_find(&m->harvest->groups, mt_buffer_bytes(&maker.key))))
            mt_bits_set(m->rows[block->segment_index], block->first + row);
    }
    mt_key_maker_free(&maker);
    return rc;
}

static mt_code find(const mt_probe *probe, const mt_terms *terms, size_t limit, mt_hits *hits,
                    mt_column *groups, mt_err *err)
{
    mt_hits_free(hits);
    mt_column_free(groups);
    MT_TRY(mt_probe_nearest(probe, limit, hits, err));
    return mt_terms_keys_of(terms, probe->selection.version, hits, groups, err);
}

static mt_code top_up(mt_probe probe, harvest *h, size_t limit, mt_hits *out, mt_err *err)
{
    mt_hits hits = {0};
    mt_column groups = {0};
    mt_arena rows = {0};
    mt_code rc = MT_OK;
    for (bool more = true; !rc && more && h->taken < h->rule.limit * h->rule.size;) {
        mt_arena earlier = rows;
        rows = (mt_arena){0};
        marker m = {h, mt_row_sets_new(probe.selection.version, &rows)};
        rc = m.rows ? mt_selection_walk(&probe.selection, mt_terms_wanted(h->rule.terms), mark_open,
                                        &m, err)
                    : mt_out_of_memory(err);
        mt_arena_release(&earlier);
        probe.selection = (mt_selection){probe.selection.version, .only = (mt_row_sets)m.rows};
        limit *= SPARE;
        if (!rc && !(rc = find(&probe, h->rule.terms, limit, &hits, &groups, err)))
            rc = take(h, &hits, &groups, 0, out, err);
        more = groups.rows == limit;
    }
    mt_arena_release(&rows);
    mt_hits_free(&hits);
    mt_column_free(&groups);
    return rc;
}

mt_code mt_probe_groups(const mt_probe *probe, mt_group_rule rule, mt_hits *out, mt_err *err)
{
    size_t limit = MT_MAX(SPARE * rule.limit * rule.size, (size_t)FEWEST_HITS),
           step = HITS_AT_ONCE / limit + 1;
    mt_probe some = *probe;
    some.keeps_copies = true;
    mt_probe one = some;
    mt_hits hits = {0};
    mt_column groups = {0};
    mt_code rc = MT_OK;
    out->descending = mt_metric_descends(probe->queries.metric);
    for (size_t q = 0; !rc && q < probe->queries.count; q++) {
        if (q % step == 0) {
            some.queries =
                mt_queries_slice(&probe->queries, q, MT_MIN(step, probe->queries.count - q));
            rc = find(&some, rule.terms, limit, &hits, &groups, err);
        }
        harvest h = {rule, .sizes = calloc(rule.limit, sizeof *h.sizes)};
        one.queries = mt_queries_slice(&probe->queries, q, 1);
        if (!rc)
            rc = h.sizes ? take(&h, &hits, &groups, q % step, out, err) : mt_out_of_memory(err);
        if (!rc && mt_hits_start(&hits, q % step + 1) - mt_hits_start(&hits, q % step) == limit)
            rc = top_up(one, &h, limit, out, err);
        mt_hits_end_query(out);
        mt_intern_free(&h.groups);
        mt_intern_free(&h.keys);
        free(h.sizes);
    }
    mt_hits_free(&hits);
    mt_column_free(&groups);
    return rc ? rc : mt_hits_check(out, err);
}

typedef struct {
    size_t first, last, size; /* Its hits are a chain of places. */
    float cost;
} group;

static int compare_groups(const void *a, const void *b)
{
    const group *x = a, *y = b;
    return x->cost != y->cost ? MT_ORDER(x->cost, y->cost) : MT_ORDER(x->first, y->first);
}

/* `groups` and `next` have room for each of all hits. */
static size_t chain_groups(const mt_hits *hits, const mt_column *keys, size_t query, size_t size,
                           mt_merge scorer, group *groups, size_t *next, mt_intern *numbers)
{
    for (size_t i = mt_hits_start(hits, query); i < mt_hits_start(hits, query + 1); i++) {
        size_t known = numbers->count, number = mt_intern_add(numbers, mt_column_bytes(keys, i));
        float cost = mt_hits_at(hits, i)->cost;
        if (number == known) {
            groups[number] = (group){i, i, 1, cost};
        } else if (number != SIZE_MAX && groups[number].size < size) {
            group *g = &groups[number];
            next[g->last] = i;
            *g = (group){g->first, i, g->size + 1,
                         scorer == MT_MERGE_MAX ? g->cost : g->cost + cost};
        }
    }
    for (size_t i = 0; scorer == MT_MERGE_AVG && i < numbers->count; i++)
        groups[i].cost /= (float)groups[i].size;
    qsort(groups, numbers->count, sizeof *groups, compare_groups);
    return numbers->count;
}

mt_code mt_hits_group(const mt_version *version, mt_group_rule rule, mt_merge scorer, size_t offset,
                      mt_hits *hits, mt_err *err)
{
    size_t total = hits->items.size / sizeof(mt_hit) + 1, *next = calloc(total, sizeof *next);
    group *groups = calloc(total, sizeof *groups);
    mt_column keys = {0};
    mt_hits grouped = {.descending = hits->descending};
    mt_code rc = next && groups ? mt_terms_keys_of(rule.terms, version, hits, &keys, err)
                                : mt_out_of_memory(err);
    for (size_t q = 0; !rc && q < mt_hits_queries(hits); q++) {
        mt_intern numbers = {0};
        size_t count = chain_groups(hits, &keys, q, rule.size, scorer, groups, next, &numbers);
        for (size_t g = offset; g < MT_MIN(count, offset + rule.limit); g++)
            for (size_t i = 0, place = groups[g].first; i < groups[g].size;
                 i++, place = next[place])
                mt_hits_add(&grouped, mt_hits_at(hits, place));
        mt_hits_end_query(&grouped);
        rc = numbers.failed ? mt_out_of_memory(err) : MT_OK;
        mt_intern_free(&numbers);
    }
    free(next);
    free(groups);
    mt_column_free(&keys);
    return mt_hits_replace(hits, &grouped, rc, err);
}
