#include "query/hits.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "model/column.h"
#include "query/fetch.h"

const mt_field mt_score_field = {.name = "_score", .type = MT_FLOAT};

void mt_hits_end_query(mt_hits *hits)
{
    size_t end = hits->items.size / sizeof(mt_hit);
    mt_buffer_add(&hits->ends, &end, sizeof end);
}

void mt_hits_take(mt_hits *hits, mt_collector *collector, size_t offset)
{
    size_t count;
    const mt_hit *best = mt_collector_settle(collector, &count);
    if (count > offset)
        mt_buffer_add(&hits->items, best + offset, (count - offset) * sizeof *best);
    hits->items.failed |= collector->hits.failed;
    mt_hits_end_query(hits);
    mt_collector_free(collector);
}

mt_code mt_hits_check(const mt_hits *hits, mt_err *err)
{
    return hits->items.failed || hits->ends.failed ? mt_out_of_memory(err) : MT_OK;
}

void mt_hits_free(mt_hits *hits)
{
    mt_buffer_free(&hits->items);
    mt_buffer_free(&hits->ends);
}

mt_code mt_hits_replace(mt_hits *hits, mt_hits *better, mt_code rc, mt_err *err)
{
    rc = rc ? rc : mt_hits_check(better, err);
    mt_hits_free(rc ? better : hits);
    if (!rc)
        *hits = *better;
    return rc;
}

mt_code mt_hits_slice(mt_hits *hits, size_t offset, size_t limit, mt_err *err)
{
    mt_hits kept = {.descending = hits->descending};
    for (size_t q = 0; q < mt_hits_queries(hits); q++) {
        size_t first = mt_hits_start(hits, q) + offset,
               end = MT_MIN(first + limit, mt_hits_start(hits, q + 1));
        for (size_t i = first; i < end; i++)
            mt_hits_add(&kept, mt_hits_at(hits, i));
        mt_hits_end_query(&kept);
    }
    return mt_hits_replace(hits, &kept, MT_OK, err);
}

mt_code mt_hits_fetch(const mt_version *version, const mt_hits *hits, const mt_field *field,
                      mt_column *out, mt_err *err)
{
    size_t count;
    const mt_hit *all = mt_hits_all(hits, &count);
    if (!mt_column_init(out, field) || !mt_column_reserve(out, count, 0))
        return mt_out_of_memory(err);
    if (field != &mt_score_field)
        return mt_fetch(version, field, 1, all, count, out, err);
    for (; out->rows < count; out->rows++)
        ((float *)out->data)[out->rows] = mt_hits_flip(hits, all[out->rows].cost);
    return MT_OK;
}

mt_code mt_hits_test(const mt_version *version, const mt_hits *hits, const mt_filter *filter,
                     uint64_t **out, mt_err *err)
{
    const mt_field *const *fields;
    size_t count = hits->items.size / sizeof(mt_hit),
           field_count = mt_filter_fields(filter, &fields);
    mt_column *columns = calloc(field_count + 1, sizeof *columns);
    *out = calloc(mt_bits_words(count) + 1, sizeof **out);
    mt_code rc = columns && *out ? MT_OK : mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < field_count; i++)
        rc = mt_hits_fetch(version, hits, fields[i], &columns[i], err);
    if (!rc) {
        mt_bits_fill(*out, count);
        rc = mt_filter_run(filter, columns, count, *out, err);
    }
    for (size_t i = 0; columns && i < field_count; i++)
        mt_column_free(&columns[i]);
    free(columns);
    return rc;
}
