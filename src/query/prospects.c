/* Prospects are put in stored order, so that a row, or a row group, is read once for all queries.
 */
#include "query/prospects.h"

#include <stdlib.h>

#include "base/interrupt.h"
#include "index/distance.h"
#include "model/column.h"
#include "model/type.h"

enum {
    CACHED_TASK = 128 << 10,
    STORED_TASK = 4 << 20,
    FEW_PROSPECTS = 128,
    MOST_PREFETCHED = 4096
};

typedef struct {
    const mt_probe *probe;
    const mt_prospect *prospects;
    mt_hit *hits;   /* For each of them. */
    size_t *starts; /* Of each task's, and their end. */
} scorer;

/* `vectors` has all of the segment's rows, or else just those of the prospects. */
static void score(const scorer *s, size_t first, size_t end, const mt_column *vectors, bool whole,
                  float *widened)
{
    const mt_queries *queries = &s->probe->queries;
    const mt_field *field = queries->field;
    const mt_segment *segment = s->probe->selection.version->segments[s->prospects[first].segment];
    const float *vector = widened;
    for (size_t i = first; i < end; i++) { /* On its own, so that the cache misses overlap. */
        const mt_prospect *p = &s->prospects[i];
        s->hits[i] = (mt_hit){mt_segment_key(segment, p->row), mt_segment_time(segment, p->row),
                              p->segment, p->row, 0};
    }
    for (size_t i = first, taken = 0; i < end; i++) {
        const mt_prospect *p = &s->prospects[i];
        for (size_t at = 0;
             whole && i + 1 < end && at < MT_MIN(vectors->width, (size_t)MOST_PREFETCHED); at += 64)
            __builtin_prefetch(mt_column_bytes(vectors, p[1].row).data + at);
        if (i == first || p->row != p[-1].row) {
            const uint8_t *stored = mt_column_bytes(vectors, whole ? p->row : taken++).data;
            if (field->type == MT_FLOAT_VECTOR)
                vector = (const float *)stored;
            else
                mt_vector_widen(field->type, stored, field->dim, widened);
        }
        s->hits[i].cost = mt_dense_cost(queries->metric, queries->floats + p->query * field->dim,
                                        queries->norms[p->query], vector, field->dim);
    }
}

static mt_code take(const scorer *s, const mt_segment *segment, size_t first, size_t end,
                    mt_column *out, mt_err *err)
{
    const mt_field *field = s->probe->queries.field;
    uint32_t *rows = malloc((end - first) * sizeof *rows);
    size_t count = 0;
    for (size_t i = first; rows && i < end; i++)
        if (i == first || s->prospects[i].row != s->prospects[i - 1].row)
            rows[count++] = s->prospects[i].row;
    mt_code rc = rows && mt_column_init(out, field) && mt_column_reserve(out, count + 1, 0)
                     ? mt_segment_take(segment, field, rows, count, out, err)
                     : mt_out_of_memory(err);
    free(rows);
    return rc;
}

static mt_code score_task(void *context, size_t task, size_t lane, mt_err *err)
{
    (void)lane;
    MT_TRY(mt_check_interrupt(err));
    const scorer *s = context;
    const mt_field *field = s->probe->queries.field;
    size_t first = s->starts[task], end = s->starts[task + 1];
    const mt_segment *segment = s->probe->selection.version->segments[s->prospects[first].segment];
    mt_pinned *pinned = mt_columns_pinned(segment->columns, field);
    mt_column taken = {0};
    float *widened = malloc(field->dim * sizeof *widened);
    mt_code rc = !widened ? mt_out_of_memory(err)
                 : pinned ? MT_OK
                          : take(s, segment, first, end, &taken, err);
    if (!rc)
        score(s, first, end, pinned ? &pinned->values : &taken, pinned, widened);
    free(widened);
    mt_column_free(&taken);
    mt_pinned_release(pinned);
    return rc;
}

/* Gives how many there are. */
static size_t cut_tasks(const mt_hunt *hunt, const scorer *s, size_t count, bool *reads_source)
{
    const mt_version *version = hunt->probe->selection.version;
    const mt_field *field = hunt->probe->queries.field;
    size_t tasks = 0, width = mt_type_width(field->type, field->dim);
    for (size_t i = 0; i < count; s->starts[++tasks] = i) {
        uint32_t segment = s->prospects[i].segment;
        bool stored = !hunt->sketches[segment]->originals &&
                      mt_segment_streams(version->segments[segment], field);
        *reads_source |= stored;
        size_t rows = (stored ? MT_MIN((size_t)STORED_TASK, mt_site_task_size(version->site) / 2)
                              : CACHED_TASK) /
                          width +
                      1;
        for (; rows && i < count && s->prospects[i].segment == segment; rows--)
            for (uint64_t place = mt_place_of(&s->prospects[i]);
                 i < count && mt_place_of(&s->prospects[i]) == place;)
                i++;
    }
    return tasks;
}

mt_code mt_hunt_score(mt_hunt *hunt, mt_collector *best, mt_err *err)
{
    const mt_probe *probe = hunt->probe;
    const mt_version *version = probe->selection.version;
    size_t count = hunt->prospects.size / sizeof(mt_prospect);
    mt_prospect *spare = MT_NEW(&hunt->arena, mt_prospect, count);
    scorer s = {probe, .hits = MT_NEW(&hunt->arena, mt_hit, count),
                MT_NEW(&hunt->arena, size_t, count + 1)};
    if (hunt->prospects.failed || !spare || !s.hits || !s.starts)
        return mt_out_of_memory(err);
    s.prospects = mt_sort_by_place((mt_prospect *)hunt->prospects.data, spare, count);
    bool reads_source = false;
    size_t tasks = cut_tasks(hunt, &s, count, &reads_source);
    MT_TRY(mt_pool_run(reads_source            ? version->readers
                       : count < FEW_PROSPECTS ? NULL
                                               : version->site->pool,
                       tasks, score_task, &s, err));
    for (size_t i = 0; i < count; i++)
        if (s.hits[i].cost >= probe->min_cost && s.hits[i].cost <= probe->max_cost &&
            !mt_collector_add(&best[s.prospects[i].query], &s.hits[i]))
            return mt_out_of_memory(err);
    return MT_OK;
}
