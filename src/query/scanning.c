/* Each thread keeps its own best hits for every query, across all the blocks that it scans, and
 * the threads' hits are merged at the end. */
#include "query/scanning.h"

#include "index/scan.h"

typedef struct {
    mt_collector *collectors;
    float *worst;
    const mt_rows *block;
    float min_cost;
} lane_state;

typedef struct {
    const mt_queries *queries;
    lane_state *lanes;
} scanner;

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
    const scanner *s = context;
    lane_state *state = &s->lanes[lane];
    state->block = block;
    mt_scan_sink sink = {state->worst, offer, state};
    return mt_scan(s->queries, &block->vectors->values, block->selected, &sink, err);
}

mt_code mt_scan_selection(const mt_probe *probe, const mt_selection *selection, mt_collector *best,
                          mt_err *err)
{
    size_t lanes = mt_selection_lanes(selection), count = probe->queries.count;
    mt_arena arena = {0};
    scanner s = {&probe->queries, MT_NEW(&arena, lane_state, lanes)};
    for (size_t lane = 0; s.lanes && lane < lanes; lane++) {
        s.lanes[lane] = (lane_state){MT_NEW(&arena, mt_collector, count),
                                     MT_NEW(&arena, float, count), .min_cost = probe->min_cost};
        for (size_t q = 0; !arena.failed && q < count; q++) {
            s.lanes[lane].collectors[q] =
                (mt_collector){best[q].limit, .keeps_copies = best[q].keeps_copies};
            s.lanes[lane].worst[q] = best[q].full ? best[q].last.cost : probe->max_cost;
        }
    }
    mt_code rc = s.lanes && !arena.failed
                     ? mt_selection_walk(selection, (mt_wanted){.vectors = probe->queries.field},
                                         scan_block, &s, err)
                     : mt_out_of_memory(err);
    for (size_t lane = 0; s.lanes && !arena.failed && lane < lanes; lane++)
        for (size_t q = 0; q < count; q++)
            mt_collector_merge(&best[q], &s.lanes[lane].collectors[q]);
    mt_arena_release(&arena);
    return rc;
}
