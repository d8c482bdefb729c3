#include "query/fetch.h"

#include <stdlib.h>

#include "model/column.h"

enum { FEW_VALUES = 4096 };

typedef struct {
    const mt_version *version;
    const mt_field *fields;
    const mt_hit *hits;
    size_t count;
    /* The hits in stored order: each one's index and row, and each hit's place in that order. */
    size_t *order, *places;
    uint32_t *rows;
    mt_column *out;
} fetcher;

static int compare_places(const void *a, const void *b, void *hits)
{
    const mt_hit *x = (const mt_hit *)hits + *(const size_t *)a,
                 *y = (const mt_hit *)hits + *(const size_t *)b;
    return x->segment != y->segment ? MT_ORDER(x->segment, y->segment) : MT_ORDER(x->row, y->row);
}

static mt_code fetch_field(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const fetcher *f = context;
    mt_column stored, *out = &f->out[index];
    mt_code rc = mt_column_init(&stored, &f->fields[index]) &&
                         mt_column_reserve(&stored, f->count, 0) &&
                         mt_column_reserve(out, f->count, 0)
                     ? MT_OK
                     : mt_out_of_memory(err);
    for (size_t first = 0, end = 0; !rc && first < f->count; first = end) {
        uint32_t segment = f->hits[f->order[first]].segment;
        while (end < f->count && f->hits[f->order[end]].segment == segment)
            end++;
        rc = mt_segment_take(f->version->segments[segment], &f->fields[index], f->rows + first,
                             end - first, &stored, err);
    }
    for (size_t i = 0; !rc && i < f->count; i++)
        if (!mt_column_add_rows(out, &stored, f->places[i], 1))
            rc = mt_out_of_memory(err);
    mt_column_free(&stored);
    return rc;
}

mt_code mt_fetch(const mt_version *version, const mt_field *fields, size_t field_count,
                 const mt_hit *hits, size_t count, mt_column *out, mt_err *err)
{
    mt_arena arena = {0};
    fetcher f = {version,
                 fields,
                 hits,
                 count,
                 MT_NEW(&arena, size_t, count),
                 MT_NEW(&arena, size_t, count),
                 MT_NEW(&arena, uint32_t, count),
                 out};
    mt_code rc = f.order && f.places && f.rows ? MT_OK : mt_out_of_memory(err);
    if (!rc) {
        for (size_t i = 0; i < count; i++)
            f.order[i] = i;
        qsort_r(f.order, count, sizeof *f.order, compare_places, (void *)hits);
        for (size_t i = 0; i < count; i++) {
            f.places[f.order[i]] = i;
            f.rows[i] = hits[f.order[i]].row;
        }
    }
    /* Waking a thread costs more than copying a few values. */
    bool small = !version->site->on_demand && count * field_count < FEW_VALUES;
    for (size_t i = 0; small && !rc && i < field_count; i++)
        rc = fetch_field(&f, i, 0, err);
    if (!small && !rc)
        rc = mt_pool_run(version->site->pool, field_count, fetch_field, &f, err);
    mt_arena_release(&arena);
    return rc;
}
