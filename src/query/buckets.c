#include <stdlib.h>

#include "base/intern.h"
#include "model/column.h"
#include "model/sort_key.h"
#include "model/timestamp.h"
#include "query/bucket_level.h"

typedef struct {
    const mt_zone *zone;
    mt_arena *arena;
} filler;

/* A bucket while its level is sorted. */
typedef struct {
    mt_bucket bucket;
    size_t *members; /* Places among all hits, ascending. */
    mt_bytes rank;
} draft;

static int compare_by_key(const void *a, const void *b, void *keys)
{
    size_t x = *(const size_t *)a, y = *(const size_t *)b;
    int order = mt_bytes_compare(mt_column_bytes(keys, x), mt_column_bytes(keys, y));
    return order ? order : MT_ORDER(x, y);
}

static int compare_drafts(const void *a, const void *b)
{
    const draft *x = a, *y = b;
    int order = mt_bytes_compare(x->rank, y->rank);
    return order ? order : MT_ORDER(*x->members, *y->members);
}

static size_t *sorted_copy(const filler *f, const size_t *places, size_t count,
                           const mt_column *keys)
{
    size_t *copy = MT_NEW(f->arena, size_t, count);
    if (copy)
        qsort_r(memcpy(copy, places, count * sizeof *copy), count, sizeof *copy, compare_by_key,
                (void *)keys);
    return copy;
}

static mt_code measure(const filler *f, const mt_bucket_level *level, size_t metric, const draft *d,
                       mt_value *out, mt_err *err)
{
    mt_tally tally = {0};
    bool added = true;
    for (size_t i = 0; added && i < d->bucket.count; i++)
        added =
            mt_tally_add(&level->metrics[metric], &tally, &level->values[metric], d->members[i]);
    mt_code rc =
        added ? mt_tally_value(&level->metrics[metric], &tally, out, err) : mt_out_of_memory(err);
    if (!rc && out->kind == MT_VALUE_TEXT)
        out->text.data = (const uint8_t *)mt_arena_text(f->arena, out->text);
    mt_tally_free(&tally);
    return rc ? rc : mt_arena_check(f->arena, err);
}

/* Nulls count as the smallest, as in Milvus. */
static void rank(const filler *f, const mt_bucket_level *level, draft *d)
{
    mt_buffer key = {0};
    mt_value count = mt_value_int((int64_t)d->bucket.count);
    for (size_t i = 0; i < level->request->order.count; i++) {
        int by = level->order[i];
        bool descending = level->request->order.items[i].descending;
        const mt_value *values = by == MT_BY_KEY     ? d->bucket.key
                                 : by == MT_BY_COUNT ? &count
                                                     : &d->bucket.metrics[by];
        for (size_t v = 0; v < (by == MT_BY_KEY ? level->terms.count : 1); v++)
            mt_term_add_value(descending, !descending, &values[v], &key);
    }
    d->rank = (mt_bytes){(const uint8_t *)mt_arena_text(f->arena, mt_buffer_bytes(&key)), key.size};
    f->arena->failed |= key.failed;
    mt_buffer_free(&key);
}

static void spell_time(const filler *f, mt_type type, mt_value *value)
{
    char text[MT_TIMESTAMP_TEXT_SIZE];
    if (type != MT_TIMESTAMPTZ || value->kind == MT_VALUE_NULL)
        return;
    mt_timestamp_format(value->integer, f->zone, text);
    *value = mt_value_text(mt_text(mt_arena_string(f->arena, text)));
}

static mt_code describe(const filler *f, const mt_bucket_level *level, draft *d, mt_err *err)
{
    size_t metric_count = level->request->metric_count;
    mt_value *key = MT_NEW(f->arena, mt_value, level->terms.count),
             *metrics = MT_NEW(f->arena, mt_value, metric_count);
    if (!(d->bucket.key = key) || !(d->bucket.metrics = metrics))
        return mt_out_of_memory(err);
    mt_bytes packed = mt_column_bytes(&level->keys, *d->members);
    for (size_t i = 0; i < level->terms.count; i++)
        key[i] = mt_sort_key_take(&packed, f->arena);
    for (size_t i = 0; i < metric_count; i++)
        MT_TRY(measure(f, level, i, d, &metrics[i], err));
    rank(f, level, d);
    for (size_t i = 0; i < level->terms.count; i++)
        spell_time(f, level->terms.items[i].of.type, &key[i]);
    for (size_t i = 0; i < metric_count; i++)
        spell_time(f, level->metrics[i].type, &metrics[i]);
    return mt_arena_check(f->arena, err);
}

static mt_code fill(const filler *f, const mt_bucket_level *level, const size_t *places,
                    mt_bucket *parent, mt_err *err)
{
    size_t *members = sorted_copy(f, places, parent->count, &level->keys), count = 0;
    draft *drafts = MT_NEW(f->arena, draft, parent->count);
    if (!members || !drafts)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < parent->count; i++) {
        if (!i || !mt_bytes_equal(mt_column_bytes(&level->keys, members[i - 1]),
                                  mt_column_bytes(&level->keys, members[i])))
            drafts[count++].members = members + i;
        drafts[count - 1].bucket.count++;
    }
    for (size_t i = 0; i < count; i++)
        MT_TRY(describe(f, level, &drafts[i], err));
    qsort(drafts, count, sizeof *drafts, compare_drafts);
    parent->inner_count = MT_MIN(count, level->request->size);
    mt_bucket *kept = MT_NEW(f->arena, mt_bucket, parent->inner_count);
    for (size_t i = 0; kept && i < parent->inner_count; i++) {
        kept[i] = drafts[i].bucket;
        kept[i].row_count = MT_MIN(kept[i].count, level->request->top_hits);
        kept[i].rows = sorted_copy(f, drafts[i].members, kept[i].count, &level->hit_keys);
        if (level->inner)
            MT_TRY(fill(f, level->inner, drafts[i].members, &kept[i], err));
    }
    parent->inner = kept;
    return mt_arena_check(f->arena, err);
}

static mt_code fetch_values(mt_bucket_level *level, const mt_version *version, const mt_hits *hits,
                            mt_err *err)
{
    for (; level; level = level->inner) {
        MT_TRY(mt_terms_keys_of(&level->terms, version, hits, &level->keys, err));
        MT_TRY(mt_terms_keys_of(&level->hit_order, version, hits, &level->hit_keys, err));
        for (size_t i = 0; i < level->request->metric_count; i++)
            if (level->metrics[i].field)
                MT_TRY(
                    mt_hits_fetch(version, hits, level->metrics[i].field, &level->values[i], err));
    }
    return MT_OK;
}

mt_code mt_buckets_fill(const mt_bucket_plan *plan, const mt_version *version, const mt_hits *hits,
                        const mt_zone *zone, mt_arena *arena, const mt_bucket **out, mt_err *err)
{
    size_t count = hits->items.size / sizeof(mt_hit), *places = MT_NEW(arena, size_t, count);
    mt_bucket *roots = MT_NEW(arena, mt_bucket, mt_hits_queries(hits));
    mt_code rc =
        places && roots ? fetch_values(plan->levels, version, hits, err) : mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        places[i] = i;
    for (size_t q = 0; !rc && q < mt_hits_queries(hits); q++) {
        roots[q].count = mt_hits_start(hits, q + 1) - mt_hits_start(hits, q);
        rc = fill(&(filler){zone, arena}, plan->levels, places + mt_hits_start(hits, q), &roots[q],
                  err);
    }
    for (mt_bucket_level *level = plan->levels; level; level = level->inner) {
        mt_column_free(&level->keys);
        mt_column_free(&level->hit_keys);
        for (size_t i = 0; i < level->request->metric_count; i++)
            mt_column_free(&level->values[i]);
    }
    *out = roots;
    return rc;
}
