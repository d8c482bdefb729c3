/* Each thread keeps its own best hits for every query, across all the blocks that it scans, and
 * the threads' hits are merged at the end. */
#include "query/search.h"

#include "index/scan.h"

/* Bounds each thread's collectors; more queries take another pass over the rows. */
enum { MAX_HITS_IN_PASS = 1 << 19 };

typedef struct {
    mt_collector *collectors;
    float *worst;

    const mt_rows *block;
    float min_cost;
} lane_state;

typedef struct {
    mt_queries queries; /* Those of this pass. */
    lane_state *lanes;
} searcher;

static bool offer(void *context, size_t query, size_t row, float cost)
{
    lane_state *state = context;
    if (cost < state->min_cost)
        return true;
    mt_collector *collector = &state->collectors[query];
    mt_hit hit = mt_rows_hit(state->block, row, cost);
    bool added = mt_collector_add(collector, &hit);
    if (collector->full)
        state->worst[query] = collector->last.cost;
    return added;
}

static mt_code scan_block(void *context, const mt_rows *block, size_t lane, mt_err *err)
{
    const searcher *s = context;
    lane_state *state = &s->lanes[lane];
    state->block = block;
    mt_scan_sink sink = {state->worst, offer, state};
    return mt_scan(&s->queries, &block->vectors->values, &block->vectors->sketch, block->selected,
                   &sink, err);
}

static mt_code run_pass(const mt_probe *probe, searcher *s, size_t limit, mt_hits *out, mt_err *err)
{
    size_t lanes = mt_selection_lanes(&probe->selection);
    for (size_t lane = 0; lane < lanes; lane++) {
        for (size_t q = 0; q < s->queries.count; q++) {
            s->lanes[lane].collectors[q] =
                (mt_collector){limit, .keeps_copies = probe->keeps_copies};
            s->lanes[lane].worst[q] = probe->max_cost;
        }
    }
    mt_code rc = mt_selection_walk(&probe->selection, (mt_wanted){.vectors = s->queries.field},
                                   scan_block, s, err);
    for (size_t q = 0; q < s->queries.count; q++) {
        mt_collector *all = &s->lanes[0].collectors[q];
        for (size_t lane = 1; lane < lanes; lane++)
            mt_collector_merge(all, &s->lanes[lane].collectors[q]);
        mt_hits_take(out, all, 0);
    }
    return rc ? rc : mt_hits_check(out, err);
}

mt_code mt_probe_nearest(const mt_probe *probe, size_t limit, mt_hits *out, mt_err *err)
{
    const mt_queries *queries = &probe->queries;
    size_t lanes = mt_selection_lanes(&probe->selection);
    size_t pass = MT_MIN(queries->count, MAX_HITS_IN_PASS / limit + 1);
    mt_arena arena = {0};
    searcher s = {*queries, MT_NEW(&arena, lane_state, lanes)};
    for (size_t lane = 0; s.lanes && lane < lanes; lane++) {
        s.lanes[lane] = (lane_state){MT_NEW(&arena, mt_collector, pass),
                                     MT_NEW(&arena, float, pass), .min_cost = probe->min_cost};
    }
    out->descending = mt_metric_descends(queries->metric);
    mt_code rc = s.lanes ? mt_arena_check(&arena, err) : mt_out_of_memory(err);
    for (size_t first = 0; !rc && first < queries->count; first += pass) {
        s.queries = mt_queries_slice(queries, first, MT_MIN(pass, queries->count - first));
        rc = run_pass(probe, &s, limit, out, err);
    }
    mt_arena_release(&arena);
    return rc;
}
