/* Each thread keeps, for every query, the lowest ceilings that it has seen, and the rows whose
 * floors lie below them. */
#include "query/sieving.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/vectorised.h"
#include "index/ivf/heap.h"
#include "index/sieve.h"

enum { TASK_BYTES = 2 << 20, MOST_SPARE_PROSPECTS = 1 << 20 };

typedef struct {
    uint32_t segment;
    size_t first, rows;
    bool given_up;
} task;

typedef struct {
    const struct sifter *sifter;
    const task *task;
    size_t first_query;
    float *ceilings; /* A heap for each query. */
    float *worst;
    mt_buffer pile;
    size_t tidy_at; /* A size of it. */
    mt_sieve_room room;
} lane_state;

typedef struct sifter {
    mt_hunt *hunt;
    mt_heads heads;
    size_t most_piled; /* Beyond so many bytes, scanning the vectors takes less than scoring. */
    task *tasks;
    size_t task_count;
    lane_state *lanes;
} sifter;

static bool is_in(const task *t, const mt_prospect *prospect)
{
    return t && prospect->segment == t->segment && prospect->row - t->first < t->rows;
}

static void tidy(mt_buffer *pile, const float *worst, const task *dropped)
{
    mt_prospect *all = (mt_prospect *)pile->data;
    size_t kept = 0;
    for (size_t i = 0; i < pile->size / sizeof *all; i++)
        if (!(all[i].floor > worst[all[i].query]) && !is_in(dropped, &all[i]))
            all[kept++] = all[i];
    pile->size = kept * sizeof *all;
}

static mt_heap heap_of(const lane_state *state, size_t query)
{
    size_t breadth = state->sifter->hunt->breadth;
    return (mt_heap){state->ceilings + query * breadth, breadth};
}

static bool offer(void *context, size_t query, size_t row, mt_cost_range range)
{
    lane_state *state = context;
    float min_cost = state->sifter->hunt->probe->min_cost;
    query += state->first_query;
    if (range.ceiling < min_cost)
        return true;
    if (range.floor >= min_cost) {
        mt_heap heap = heap_of(state, query);
        mt_heap_offer(heap, range.ceiling);
        state->worst[query] = MT_MIN(state->worst[query], *heap.values);
    }
    mt_prospect prospect = {state->task->segment, (uint32_t)(state->task->first + row),
                            (uint32_t)query, range.floor};
    mt_buffer_add(&state->pile, &prospect, sizeof prospect);
    if (state->pile.size < state->tidy_at)
        return !state->pile.failed;
    tidy(&state->pile, state->worst, NULL);
    state->tidy_at = MT_MAX(state->tidy_at, 2 * state->pile.size);
    return state->pile.size < state->sifter->most_piled;
}

static mt_code open_lane(const sifter *s, lane_state *state, mt_err *err)
{
    const mt_probe *probe = s->hunt->probe;
    size_t count = probe->queries.count, slots = count * s->hunt->breadth;
    *state =
        (lane_state){s, .ceilings = malloc(slots * sizeof *state->ceilings),
                     .worst = malloc(count * sizeof *state->worst),
                     .tidy_at = (4 * slots + 1024) * sizeof(mt_prospect),
                     .room.panel = mt_alloc_aligned(MT_PANEL_ROWS * s->heads.items->narrow.size)};
    if (!state->ceilings || !state->worst || !state->room.panel)
        return mt_out_of_memory(err);
    mt_heap_clear((mt_heap){state->ceilings, slots});
    for (size_t q = 0; q < count; q++)
        state->worst[q] = s->hunt->bounds[q];
    return MT_OK;
}

static mt_code sift_task(void *context, size_t index, size_t lane, mt_err *err)
{
    const sifter *s = context;
    const mt_queries *queries = &s->hunt->probe->queries;
    lane_state *state = &s->lanes[lane];
    if (!state->sifter)
        MT_TRY(open_lane(s, state, err));
    task *t = &s->tasks[index];
    mt_sketch sketch = s->hunt->sketches[t->segment]->sketch;
    sketch.rows = (uint8_t *)mt_sketch_at(sketch, t->first);
    state->task = t;
    for (size_t first = 0, step = mt_query_block(sketch.size);
         !t->given_up && first < queries->count; first += step) {
        MT_TRY(mt_check_interrupt(err));
        mt_queries block = mt_queries_slice(queries, first, MT_MIN(step, queries->count - first));
        state->first_query = first;
        mt_heads heads = mt_heads_from(&s->heads, first);
        t->given_up = !mt_sieve(&block, &heads, &state->room, sketch, t->rows,
                                s->hunt->rows[t->segment] + t->first / 64,
                                &(mt_sieve_sink){state->worst + first, offer, state});
    }
    if (t->given_up) {
        tidy(&state->pile, state->worst, t);
        state->tidy_at = MT_MIN(state->tidy_at, MT_MAX(2 * state->pile.size, s->most_piled));
    }
    return mt_buffer_check(&state->pile, err);
}

/* Gives the selected rows in all of them. */
VECTORISED static size_t cut_tasks(sifter *s)
{
    mt_hunt *hunt = s->hunt;
    const mt_version *version = hunt->probe->selection.version;
    size_t total = 0, most = TASK_BYTES / mt_sketch_row_size(hunt->probe->queries.field->dim);
    for (uint32_t segment = 0; segment < version->segment_count; segment++) {
        const uint64_t *rows = hunt->sketches[segment] ? hunt->rows[segment] : NULL;
        for (size_t end = 0, count = version->segments[segment]->rows; rows && end < count;) {
            size_t first = end, selected = 0;
            for (; end < count && selected + 64 <= MT_MAX(most, 64); end += 64)
                selected += (size_t)__builtin_popcountll(rows[end / 64]);
            task *tasks = selected
                              ? mt_arena_grow(&hunt->arena, s->tasks, s->task_count, sizeof *tasks)
                              : NULL;
            if (tasks)
                (s->tasks = tasks)[s->task_count++] =
                    (task){segment, first, MT_MIN(end, count) - first, false};
            total += selected;
        }
    }
    return total;
}

static void merge_lanes(const sifter *s, size_t lanes)
{
    mt_hunt *hunt = s->hunt;
    const lane_state *all = NULL;
    for (const lane_state *state = s->lanes; state < s->lanes + lanes; state++) {
        all = all || !state->sifter ? all : state;
        for (size_t q = 0; state->sifter && q < hunt->probe->queries.count; q++) {
            for (size_t i = 0; state != all && i < hunt->breadth; i++)
                mt_heap_offer(heap_of(all, q), heap_of(state, q).values[i]);
            hunt->bounds[q] = MT_MIN(hunt->bounds[q], *heap_of(all, q).values);
        }
        if (state->pile.size)
            mt_buffer_add(&hunt->prospects, state->pile.data, state->pile.size);
    }
    tidy(&hunt->prospects, hunt->bounds, NULL);
}

static mt_code take_out_rows(const sifter *s, mt_err *err)
{
    mt_hunt *hunt = s->hunt;
    const mt_version *version = hunt->probe->selection.version;
    const task *t = s->tasks, *end = t ? t + s->task_count : NULL;
    for (size_t segment = 0; segment < version->segment_count; segment++) {
        uint64_t *left = NULL;
        for (; t < end && t->segment == segment; t++) {
            if (!t->given_up)
                continue;
            if (!left && !(left = MT_NEW(&hunt->arena, uint64_t,
                                         mt_bits_words(version->segments[segment]->rows))))
                return mt_out_of_memory(err);
            memcpy(left + t->first / 64, hunt->rows[segment] + t->first / 64,
                   mt_bits_words(t->rows) * sizeof *left);
        }
        if (hunt->sketches[segment])
            hunt->rows[segment] = left;
    }
    return MT_OK;
}

mt_code mt_hunt_sieve(mt_hunt *hunt, mt_err *err)
{
    const mt_queries *queries = &hunt->probe->queries;
    mt_pool *pool = hunt->probe->selection.version->site->pool;
    size_t lanes = mt_pool_lanes(pool);
    sifter s = {hunt, .lanes = MT_NEW(&hunt->arena, lane_state, lanes)};
    size_t rows = cut_tasks(&s);
    s.most_piled = (4 * queries->count * hunt->breadth + 1024 +
                    MT_MIN(rows / 2, (size_t)MOST_SPARE_PROSPECTS) / lanes) *
                   sizeof(mt_prospect);
    if (rows)
        s.heads = mt_heads_prepare(queries, rows, &hunt->arena);
    MT_TRY(mt_arena_check(&hunt->arena, err));
    bool light = rows * queries->count * mt_code_size(queries->field->dim) < TASK_BYTES / 2;
    mt_code rc = mt_pool_run(light ? NULL : pool, s.task_count, sift_task, &s, err);
    if (!rc && s.task_count)
        merge_lanes(&s, lanes);
    for (lane_state *state = s.lanes; state < s.lanes + lanes; state++) {
        free(state->ceilings);
        free(state->worst);
        free(state->room.panel);
        mt_buffer_free(&state->pile);
    }
    return rc ? rc : take_out_rows(&s, err);
}
