/* A task takes one query through a run of segments, so that the score to beat carries over. */
#include "query/sparse.h"

#include <math.h>

#include "base/interrupt.h"
#include "index/sparse_search.h"
#include "model/sparse.h"
#include "query/scanning.h"
#include "segment/sparse_index.h"

enum { FEWEST_ROWS_IN_TASK = 1 << 17, MOST_GUESSED_HITS = 128, ROWS_PER_SAMPLE = 64 };

typedef struct {
    const mt_probe *probe;
    mt_pinned **indexes;
    const uint64_t **rows;
    size_t runs;
    mt_collector *found; /* By query, then run. */
} searcher;

typedef struct {
    const mt_probe *probe;
    mt_rows block;
    mt_collector *collector;
    float worst;
} collecting;

static bool offer(void *context, size_t query, size_t row, float cost)
{
    (void)query;
    collecting *c = context;
    if (cost < c->probe->min_cost)
        return true;
    mt_hit hit = mt_rows_hit(&c->block, row, cost);
    bool added = mt_collector_add(c->collector, &hit);
    if (c->collector->full)
        c->worst = c->collector->last.cost;
    return added;
}

/* What the heaviest term that enough rows have gives the last of them. Other terms mostly add to
 * that, so little else need be looked at. INFINITY for no guess. */
static float guess_worst(const searcher *s, const mt_queries *query, size_t run, size_t limit)
{
    const mt_version *version = s->probe->selection.version;
    mt_sparse_entry chosen = {0};
    for (size_t t = 0; limit <= MOST_GUESSED_HITS && t < mt_sparse_count(*query->vectors); t++) {
        mt_sparse_entry term = mt_sparse_at(*query->vectors, t);
        size_t rows = 0;
        for (size_t i = run; term.value > chosen.value && i < version->segment_count; i += s->runs)
            rows +=
                s->indexes[i] ? mt_sparse_index_slot(&s->indexes[i]->sparse, term.index)->count : 0;
        if (rows >= limit && rows <= version->rows / s->runs / ROWS_PER_SAMPLE)
            chosen = term;
    }
    if (chosen.value == 0)
        return INFINITY;
    float best[MOST_GUESSED_HITS] = {0};
    for (size_t i = run; i < version->segment_count; i += s->runs)
        if (s->indexes[i])
            mt_sparse_sample(&s->indexes[i]->sparse, query, chosen, s->rows[i], best, limit);
    return best[limit - 1] > 0 ? mt_metric_flip(MT_IP, best[limit - 1]) : INFINITY;
}

static mt_code collect(const searcher *s, const mt_queries *query, size_t task, float worst,
                       mt_err *err)
{
    const mt_version *version = s->probe->selection.version;
    collecting c = {s->probe, .collector = &s->found[task], worst};
    for (size_t i = task % s->runs; i < version->segment_count; i += s->runs) {
        c.block = (mt_rows){version->segments[i], .segment_index = (uint32_t)i};
        if (s->indexes[i])
            MT_TRY(mt_sparse_search(&s->indexes[i]->sparse, query, 0, s->rows[i],
                                    &(mt_scan_sink){&c.worst, offer, &c}, err));
    }
    return MT_OK;
}

/* A guess that leaves too few hits was wrong, and costs only time. */
static mt_code search_run(void *context, size_t task, size_t lane, mt_err *err)
{
    (void)lane;
    MT_TRY(mt_check_interrupt(err));
    const searcher *s = context;
    mt_queries query = mt_queries_slice(&s->probe->queries, task / s->runs, 1);
    mt_collector *found = &s->found[task], empty = *found;
    float guess = guess_worst(s, &query, task % s->runs, found->limit);
    if (guess < s->probe->max_cost) {
        size_t count;
        MT_TRY(collect(s, &query, task, guess, err));
        mt_collector_settle(found, &count);
        if (count == found->limit)
            return MT_OK;
        mt_collector_free(found);
        *found = empty;
    }
    return collect(s, &query, task, s->probe->max_cost, err);
}

static mt_code search(searcher *s, mt_arena *arena, mt_collector *best, mt_err *err)
{
    mt_selection selection = s->probe->selection;
    mt_version *version = selection.version;
    size_t count = s->probe->queries.count, indexed_rows = 0;
    bool any = false, rest = false;
    for (size_t i = 0; i < version->segment_count; i++)
        any |= (s->indexes[i] =
                    mt_segment_sparse_index(version->segments[i], s->probe->queries.field)) != NULL;
    if (!any)
        return mt_scan_selection(s->probe, &selection, best, err);
    if (selection.filter || selection.excluded)
        MT_TRY(mt_selection_settle(&selection, arena, &selection, err));
    const uint64_t **unindexed = MT_NEW(arena, const uint64_t *, version->segment_count);
    for (size_t i = 0; unindexed && i < version->segment_count; i++) {
        s->rows[i] = selection.only ? selection.only[i] : version->segments[i]->live;
        if (!s->rows[i]) {
            mt_pinned_release(s->indexes[i]);
            s->indexes[i] = NULL;
        }
        indexed_rows += s->indexes[i] ? version->segments[i]->rows : 0;
        rest |= (unindexed[i] = s->indexes[i] ? NULL : s->rows[i]) != NULL;
    }
    s->runs = MT_MAX(
        MT_MIN(mt_pool_lanes(version->site->pool) / count, indexed_rows / FEWEST_ROWS_IN_TASK), 1);
    if (!unindexed || !(s->found = MT_NEW(arena, mt_collector, count * s->runs)))
        return mt_out_of_memory(err);
    for (size_t i = 0; i < count * s->runs; i++)
        s->found[i] = (mt_collector){best->limit, .keeps_copies = best->keeps_copies};
    mt_code rc = mt_pool_run(version->site->pool, count * s->runs, search_run, s, err);
    for (size_t i = 0; i < count * s->runs; i++)
        mt_collector_merge(&best[i / s->runs], &s->found[i]);
    return rc || !rest ? rc
                       : mt_scan_selection(s->probe, &(mt_selection){version, .only = unindexed},
                                           best, err);
}

mt_code mt_search_sparse(const mt_probe *probe, mt_collector *best, mt_err *err)
{
    size_t count = probe->selection.version->segment_count;
    mt_arena arena = {0};
    searcher s = {probe, MT_NEW(&arena, mt_pinned *, count),
                  .rows = MT_NEW(&arena, const uint64_t *, count)};
    mt_code rc = s.indexes && s.rows ? search(&s, &arena, best, err) : mt_out_of_memory(err);
    for (size_t i = 0; s.indexes && i < count; i++)
        mt_pinned_release(s.indexes[i]);
    mt_arena_release(&arena);
    return rc;
}
