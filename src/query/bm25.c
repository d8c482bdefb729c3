#include "query/bm25.h"

#include <math.h>
#include <stdlib.h>

#include "model/sparse.h"
#include "segment/sparse_index.h"

typedef struct {
    uint32_t term;
    atomic_uint_least64_t rows;
} tally;

typedef struct {
    const mt_version *version;
    const mt_field *field;
    tally *tallies; /* Of the queries' terms, in order. */
    size_t count;
    double *lengths; /* Each segment's total. */
    bool *unindexed;
} census;

static int compare_terms(const void *a, const void *b)
{
    return MT_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static tally *find(const census *c, uint32_t term)
{
    return bsearch(&term, c->tallies, c->count, sizeof *c->tallies, compare_terms);
}

static bool list_terms(census *c, const mt_queries *queries, mt_arena *arena)
{
    size_t total = 0;
    for (size_t q = 0; q < queries->count; q++)
        total += mt_sparse_count(queries->vectors[q]);
    if (!(c->tallies = MT_NEW(arena, tally, total)))
        return false;
    for (size_t q = 0, next = 0; q < queries->count; q++)
        for (size_t i = 0; i < mt_sparse_count(queries->vectors[q]); i++)
            c->tallies[next++].term = mt_sparse_at(queries->vectors[q], i).index;
    qsort(c->tallies, total, sizeof *c->tallies, compare_terms);
    for (size_t i = 0; i < total; i++)
        if (!c->count || c->tallies[i].term != c->tallies[c->count - 1].term)
            c->tallies[c->count++].term = c->tallies[i].term;
    return true;
}

typedef struct {
    const census *census;
    double *length;
} reading;

static mt_code count_rows(void *context, size_t first, const mt_column *vectors, bool *more,
                          mt_err *err)
{
    (void)first, (void)more, (void)err;
    const reading *r = context;
    for (size_t row = 0; row < vectors->rows; row++) {
        mt_bytes vector = mt_column_bytes(vectors, row);
        *r->length += mt_sparse_length(vector);
        for (size_t i = 0; i < mt_sparse_count(vector); i++) {
            tally *found = find(r->census, mt_sparse_at(vector, i).index);
            if (found)
                found->rows++;
        }
    }
    return MT_OK;
}

static mt_code count_segment(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const census *c = context;
    return c->unindexed[index]
               ? mt_segment_read_all(c->version->segments[index], c->field,
                                     mt_version_row_size(c->version, c->field), &(mt_progress){0},
                                     count_rows, &(reading){c, &c->lengths[index]}, err)
               : MT_OK;
}

static mt_code take_census(census *c, mt_err *err)
{
    bool rest = false;
    for (size_t s = 0; s < c->version->segment_count; s++) {
        mt_pinned *index = mt_segment_sparse_index(c->version->segments[s], c->field);
        rest |= c->unindexed[s] = !index;
        for (size_t i = 0; index && i < c->count; i++)
            c->tallies[i].rows += mt_sparse_index_slot(&index->sparse, c->tallies[i].term)->count;
        c->lengths[s] = index ? index->sparse.total_length : 0;
        mt_pinned_release(index);
    }
    return rest ? mt_pool_run(c->version->readers, c->version->segment_count, count_segment, c, err)
                : MT_OK;
}

mt_code mt_bm25_weigh(const mt_version *version, mt_bm25_params params, mt_arena *arena,
                      mt_queries *queries, mt_err *err)
{
    census c = {version, queries->field, .lengths = MT_NEW(arena, double, version->segment_count),
                MT_NEW(arena, bool, version->segment_count)};
    mt_bytes *weighed = MT_NEW(arena, mt_bytes, queries->count);
    if (!c.lengths || !c.unindexed || !weighed || !list_terms(&c, queries, arena))
        return mt_out_of_memory(err);
    MT_TRY(take_census(&c, err));
    double length = 0, rows = (double)version->rows;
    for (size_t s = 0; s < version->segment_count; s++)
        length += c.lengths[s];
    queries->bm25 = (mt_bm25){params.k1 + 1, params.k1 * (1 - params.b),
                              length > 0 ? params.k1 * params.b * rows / length : 0};

    for (size_t q = 0; q < queries->count; q++) {
        size_t count = mt_sparse_count(queries->vectors[q]);
        mt_sparse_entry *entries = MT_NEW(arena, mt_sparse_entry, count);
        if (!entries)
            return mt_out_of_memory(err);
        for (size_t i = 0; i < count; i++) {
            entries[i] = mt_sparse_at(queries->vectors[q], i);
            double having = (double)find(&c, entries[i].index)->rows;
            entries[i].value =
                (float)(entries[i].value * log1p((rows - having + 0.5) / (having + 0.5)));
        }
        weighed[q] = (mt_bytes){(const uint8_t *)entries, queries->vectors[q].size};
    }
    queries->vectors = weighed;
    return MT_OK;
}
