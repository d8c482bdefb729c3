/* Each thread tallies the groups that it meets, and hands them to one shared table when it has
 * many. That table drops those that come after the last one wanted. */
#include "query/aggregate.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/intern.h"
#include "model/column.h"
#include "model/sort_key.h"

/* A tally is one aggregate of one group. */
enum { MOST_GROUPS = 1 << 20, MOST_TALLIES = 1 << 22, TALLIES_IN_A_LANE = 1 << 18 };

typedef struct {
    mt_intern groups;
    mt_buffer tallies; /* By group, then aggregate. */
    mt_key_maker maker;
} table;

typedef struct {
    const mt_summary *summary;
    size_t *columns; /* Where each aggregate's is among a block's. */
    table *tables;   /* By lane. */
    table all;
    pthread_mutex_t lock;                /* Of `all`. */
    size_t wanted, most, most_in_a_lane; /* Numbers of groups. */
} summariser;

static void forget_groups(table *t)
{
    for (size_t i = 0; i < t->tallies.size / sizeof(mt_tally); i++)
        mt_tally_free((mt_tally *)t->tallies.data + i);
    t->tallies.size = 0;
    mt_intern_free(&t->groups);
}

static void free_table(table *t)
{
    forget_groups(t);
    mt_buffer_free(&t->tallies);
    mt_key_maker_free(&t->maker);
}

static mt_code find_tallies(const mt_summary *summary, table *t, mt_bytes key, mt_tally **out,
                            mt_err *err)
{
    size_t known = t->groups.count, group = mt_intern_add(&t->groups, key),
           width = summary->aggregate_count;
    void *fresh = group == known ? mt_buffer_extend(&t->tallies, width * sizeof **out) : NULL;
    if (group == SIZE_MAX || t->tallies.failed)
        return mt_out_of_memory(err);
    if (fresh)
        memset(fresh, 0, width * sizeof **out);
    *out = (mt_tally *)t->tallies.data + group * width;
    return MT_OK;
}

/* A key that puts the group in its place: its values as the order wants them, then its own key. */
static void rank_group(const mt_summary *summary, mt_bytes group, mt_buffer *key)
{
    key->size = 0;
    for (const mt_term *term = summary->order.items;
         term < summary->order.items + summary->order.count; term++) {
        mt_bytes value = mt_sort_key_first(group);
        for (const mt_term *g = summary->groups.items; !mt_accessors_equal(&term->of, &g->of); g++)
            value = mt_sort_key_first(
                (mt_bytes){value.data + value.size,
                           (size_t)(group.data + group.size - value.data) - value.size});
        size_t start = key->size;
        if (mt_sort_key_is_null(value)) {
            mt_term_add_value(false, term->nulls_first, &(mt_value){.kind = MT_VALUE_NULL}, key);
        } else {
            mt_buffer_add(key, value.data, value.size);
            mt_sort_key_reverse(key, term->descending ? start : key->size);
        }
    }
    mt_buffer_add(key, group.data, group.size);
}

static uint32_t *sort_groups(const mt_summary *summary, table *t)
{
    if (!summary->order.count)
        return mt_intern_sorted(&t->groups);
    mt_intern ranks = {0};
    for (size_t group = 0; group < t->groups.count; group++) {
        rank_group(summary, mt_intern_at(&t->groups, group), &t->maker.key);
        mt_intern_add(&ranks, mt_buffer_bytes(&t->maker.key));
    }
    uint32_t *sorted = ranks.failed || t->maker.key.failed ? NULL : mt_intern_sorted(&ranks);
    mt_intern_free(&ranks);
    return sorted;
}

static mt_code merge(const mt_summary *summary, table *into, const table *from, size_t group,
                     mt_err *err)
{
    const mt_tally *next = (const mt_tally *)from->tallies.data + group * summary->aggregate_count;
    mt_tally *tallies;
    MT_TRY(find_tallies(summary, into, mt_intern_at(&from->groups, group), &tallies, err));
    for (size_t a = 0; a < summary->aggregate_count; a++)
        if (!mt_tally_merge(&summary->aggregates[a], &tallies[a], next++))
            return mt_out_of_memory(err);
    return MT_OK;
}

/* A dropped group may come back with part of its rows, but never among those wanted. */
static mt_code keep_wanted(summariser *s, mt_err *err)
{
    table kept = {0};
    uint32_t *sorted = sort_groups(s->summary, &s->all);
    mt_code rc = sorted ? MT_OK : mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < s->wanted; i++)
        rc = merge(s->summary, &kept, &s->all, sorted[i], err);
    free(sorted);
    free_table(&s->all);
    s->all = kept;
    return rc;
}

static mt_code make_room(summariser *s, mt_err *err)
{
    size_t count = s->all.groups.count;
    if (count <= s->most)
        return MT_OK;
    if (s->wanted <= s->most)
        return count > s->wanted + s->most ? keep_wanted(s, err) : MT_OK;
    return mt_fail(
        err, MT_ETOOLARGE,
        "there are more than %zu groups, the most for that many aggregates; set a limit below that",
        s->most);
}

static mt_code hand_over(summariser *s, table *t, mt_err *err)
{
    pthread_mutex_lock(&s->lock);
    mt_code rc = MT_OK;
    for (size_t group = 0; !rc && group < t->groups.count; group++)
        if (!(rc = merge(s->summary, &s->all, t, group, err)))
            rc = make_room(s, err);
    pthread_mutex_unlock(&s->lock);
    forget_groups(t);
    return rc;
}

static mt_code tally_whole_block(const summariser *s, table *t, const mt_rows *block, mt_err *err)
{
    mt_tally *tallies;
    MT_TRY(find_tallies(s->summary, t, (mt_bytes){0}, &tallies, err));
    for (size_t a = 0; a < s->summary->aggregate_count; a++) {
        const mt_aggregate *aggregate = &s->summary->aggregates[a];
        if (!aggregate->field) {
            tallies[a].count += mt_bits_count(block->selected, block->rows);
            continue;
        }
        MT_EACH_BIT (row, block->selected, block->rows)
            if (!mt_tally_add(aggregate, &tallies[a], &block->columns[s->columns[a]], row))
                return mt_out_of_memory(err);
    }
    return MT_OK;
}

static mt_code tally_block(void *context, const mt_rows *block, size_t lane, mt_err *err)
{
    summariser *s = context;
    const mt_summary *summary = s->summary;
    table *t = &s->tables[lane];
    if (!summary->groups.count)
        return tally_whole_block(s, t, block, err);
    MT_EACH_BIT (row, block->selected, block->rows) {
        mt_tally *tallies;
        if (t->groups.count >= s->most_in_a_lane)
            MT_TRY(hand_over(s, t, err));
        MT_TRY(mt_terms_make_key(&summary->groups, block->columns, row, &t->maker, err));
        MT_TRY(find_tallies(summary, t, mt_buffer_bytes(&t->maker.key), &tallies, err));
        for (size_t a = 0; a < summary->aggregate_count; a++)
            if (!mt_tally_add(&summary->aggregates[a], &tallies[a], &block->columns[s->columns[a]],
                              row))
                return mt_out_of_memory(err);
    }
    return MT_OK;
}

static mt_code add_row(const mt_summary *summary, const table *t, size_t group, mt_column *out,
                       mt_err *err)
{
    MT_TRY(mt_terms_unpack(&summary->groups, mt_intern_at(&t->groups, group), out, err));
    for (size_t a = 0; a < summary->aggregate_count; a++) {
        const mt_aggregate *aggregate = &summary->aggregates[a];
        mt_value value;
        MT_TRY(mt_tally_value(
            aggregate, (const mt_tally *)t->tallies.data + group * summary->aggregate_count + a,
            &value, err));
        if (!mt_column_add_value(&out[summary->groups.count + a], aggregate->type, &value))
            return mt_out_of_memory(err);
    }
    return MT_OK;
}

static mt_code summarise(summariser *s, const mt_selection *selection, mt_arena *arena,
                         mt_column *out, mt_err *err)
{
    const mt_summary *summary = s->summary;
    size_t count = summary->groups.count;
    const mt_field **fields = MT_NEW(arena, const mt_field *, count + summary->aggregate_count);
    if (!fields || !(s->columns = MT_NEW(arena, size_t, summary->aggregate_count)))
        return mt_out_of_memory(err);
    for (size_t g = 0; g < count; g++)
        fields[g] = summary->groups.fields[g];
    for (size_t a = 0, *column = s->columns; a < summary->aggregate_count; a++, column++) {
        const mt_field *field = summary->aggregates[a].field;
        while (field && *column < count && fields[*column] != field)
            ++*column;
        if (field && *column == count)
            fields[count++] = field;
    }
    if (!summary->groups.count)
        MT_TRY(find_tallies(summary, &s->all, (mt_bytes){0}, &(mt_tally *){0}, err));
    MT_TRY(mt_selection_walk(selection, (mt_wanted){NULL, fields, count}, tally_block, s, err));
    for (size_t lane = 0; lane < mt_selection_lanes(selection); lane++)
        MT_TRY(hand_over(s, &s->tables[lane], err));

    uint32_t *sorted = sort_groups(summary, &s->all);
    mt_code rc = sorted ? MT_OK : mt_out_of_memory(err);
    for (size_t i = summary->offset;
         !rc && i < s->all.groups.count && i - summary->offset < summary->limit; i++)
        rc = add_row(summary, &s->all, sorted[i], out, err);
    free(sorted);
    return rc;
}

mt_code mt_summarise(const mt_selection *selection, const mt_summary *summary, mt_column *out,
                     mt_err *err)
{
    mt_arena arena = {0};
    size_t lanes = mt_selection_lanes(selection);
    size_t width = MT_MAX(summary->aggregate_count, 1);
    summariser s = {summary,
                    .tables = MT_NEW(&arena, table, lanes),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .wanted = summary->offset + MT_MIN(summary->limit, SIZE_MAX - summary->offset),
                    .most = MT_MIN((size_t)MOST_GROUPS, MOST_TALLIES / width),
                    .most_in_a_lane = TALLIES_IN_A_LANE / width};
    mt_code rc = s.tables ? summarise(&s, selection, &arena, out, err) : mt_out_of_memory(err);
    for (size_t lane = 0; s.tables && lane < lanes; lane++)
        free_table(&s.tables[lane]);
    free_table(&s.all);
    mt_arena_release(&arena);
    return rc;
}
