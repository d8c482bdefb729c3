/* A task takes one query through a run of segments, so that the score to beat carries over. */
#include "query/sparse.h"

#include "index/sparse_search.h"
#include "query/scanning.h"
#include "segment/sparse_index.h"

enum { FEWEST_ROWS_IN_TASK = 1 << 17 };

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

static mt_code search_run(void *context, size_t task, size_t lane, mt_err *err)
{
    (void)lane;
    const searcher *s = context;
    const mt_version *version = s->probe->selection.version;
    mt_queries query = mt_queries_slice(&s->probe->queries, task / s->runs, 1);
    collecting c = {s->probe, .collector = &s->found[task], s->probe->max_cost};
    for (size_t i = task % s->runs; i < version->segment_count; i += s->runs) {
        c.block = (mt_rows){version->segments[i], .segment_index = (uint32_t)i};
        if (s->indexes[i])
            MT_TRY(mt_sparse_search(&s->indexes[i]->sparse, &query, 0, s->rows[i],
                                    &(mt_scan_sink){&c.worst, offer, &c}, err));
    }
    return MT_OK;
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
