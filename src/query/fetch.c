/* Values that are not in memory are taken segment by segment, in stored order, and then put in the
 * hits' order. */
#include "query/fetch.h"

#include "base/interrupt.h"
#include "model/column.h"
#include "model/schema.h"
#include "query/places.h"

enum { FEW_VALUES = 4096, AHEAD = 16 };

/* The hits in one segment. */
typedef struct {
    const mt_segment *segment;
    const uint32_t *rows;
    size_t count;
} run;

typedef struct {
    size_t run, offset;
} place;

/* A field's values in one run: all of the segment's, or those of the hits. */
typedef struct {
    mt_pinned *pinned;
    mt_column taken;
} source;

typedef struct {
    const mt_field *fields;
    size_t count;
    run *runs;
    size_t run_count;
    place *places;   /* Of each hit. */
    source *sources; /* By field, then run. */
    mt_column *out;
} fetcher;

static bool find_runs(fetcher *f, const mt_version *version, const mt_hit *hits, mt_arena *arena)
{
    mt_prospect *order =
        MT_NEW(arena, mt_prospect, 2 * f->count); /* Each one's query is its hit's number. */
    uint32_t *rows = MT_NEW(arena, uint32_t, f->count);
    f->places = MT_NEW(arena, place, f->count);
    f->runs = MT_NEW(arena, run, MT_MIN(f->count, version->segment_count));
    if (!order || !rows || !f->places || !f->runs)
        return false;
    for (size_t i = 0; i < f->count; i++)
        order[i] = (mt_prospect){hits[i].segment, hits[i].row, .query = (uint32_t)i};
    order = mt_sort_by_place(order, order + f->count, f->count);
    for (size_t i = 0; i < f->count; i++) {
        if (i == 0 || order[i].segment != order[i - 1].segment)
            f->runs[f->run_count++] = (run){version->segments[order[i].segment], rows + i, 0};
        f->places[order[i].query] = (place){f->run_count - 1, f->runs[f->run_count - 1].count++};
        rows[i] = order[i].row;
    }
    return true;
}

static mt_code take_run(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    MT_TRY(mt_check_interrupt(err));
    const fetcher *f = context;
    const mt_field *field = &f->fields[index / f->run_count];
    const run *r = &f->runs[index % f->run_count];
    source *s = &f->sources[index];
    if (s->pinned)
        return MT_OK;
    if (!mt_column_init(&s->taken, field) || !mt_column_reserve(&s->taken, r->count, 0))
        return mt_out_of_memory(err);
    return mt_segment_take(r->segment, field, r->rows, r->count, &s->taken, err);
}

static const mt_column *locate(const fetcher *f, size_t field, size_t hit, size_t *row)
{
    place at = f->places[hit];
    const source *s = &f->sources[field * f->run_count + at.run];
    *row = s->pinned ? f->runs[at.run].rows[at.offset] : at.offset;
    return s->pinned ? &s->pinned->values : &s->taken;
}

/* Hits lie far apart, so their cache misses are made to overlap: of offsets, and then of values. */
static void prefetch(const fetcher *f, size_t field, size_t first, size_t end)
{
    for (int round = 0; round < 2; round++) {
        for (size_t hit = first, row; hit < end; hit++) {
            const mt_column *from = locate(f, field, hit, &row);
            if (round == 0 && from->layout != MT_LAYOUT_FIXED)
                __builtin_prefetch(&from->offsets[row]);
            else if (from->layout != MT_LAYOUT_LIST)
                __builtin_prefetch(mt_column_bytes(from, row).data);
        }
    }
}

static mt_code arrange_field(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const fetcher *f = context;
    mt_column *out = &f->out[index];
    bool added = mt_column_reserve(out, f->count, 0);
    for (size_t hit = 0, row; added && hit < f->count; hit++) {
        if (hit % AHEAD == 0)
            prefetch(f, index, hit, MT_MIN(hit + AHEAD, f->count));
        const mt_column *from = locate(f, index, hit, &row);
        added = mt_column_add_rows(out, from, row, 1);
    }
    return added ? MT_OK : mt_out_of_memory(err);
}

mt_code mt_fetch(const mt_version *version, const mt_field *fields, size_t field_count,
                 const mt_hit *hits, size_t count, mt_column *out, mt_err *err)
{
    mt_arena arena = {0};
    fetcher f = {fields, count, .out = out};
    mt_code rc = find_runs(&f, version, hits, &arena) &&
                         (f.sources = MT_NEW(&arena, source, field_count * f.run_count))
                     ? MT_OK
                     : mt_out_of_memory(err);
    size_t tasks = rc ? 0 : field_count * f.run_count;
    bool streams = false;
    for (size_t i = 0; i < tasks; i++) {
        const mt_field *field = &fields[i / f.run_count];
        f.sources[i].pinned = mt_columns_pinned(f.runs[i % f.run_count].segment->columns, field);
        streams |= !f.sources[i].pinned && !mt_field_is_virtual_key(field);
    }

    /* Waking a thread costs more than copying a few values. */
    mt_pool *pool = count * field_count < FEW_VALUES ? NULL : version->site->pool;
    if (!rc && !(rc = mt_pool_run(streams ? version->readers : pool, tasks, take_run, &f, err)))
        rc = mt_pool_run(pool, field_count, arrange_field, &f, err);
    for (size_t i = 0; i < tasks; i++) {
        mt_pinned_release(f.sources[i].pinned);
        mt_column_free(&f.sources[i].taken);
    }
    mt_arena_release(&arena);
    return rc;
}
