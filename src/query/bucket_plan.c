#include "model/schema.h"
#include "query/bucket_level.h"

enum { MAX_LEVELS = 4, MAX_METRICS = 64 };

static mt_code compile_metric(const mt_bucket_metric *metric, const mt_schema *schema,
                              mt_aggregate *out, mt_err *err)
{
    const mt_field *field = strcmp(metric->field, mt_score_field.name) == 0
                                ? &mt_score_field
                                : mt_schema_field(schema, metric->field);
    if (!field && strcmp(metric->field, "*") != 0)
        return mt_fail(err, MT_ENOFIELD, "field not found[field=%.255s]", metric->field);
    return mt_aggregate_define(mt_text(metric->op), field, out, err);
}

static mt_code find_order(const mt_bucketing *request, const char *name, int *out, mt_err *err)
{
    for (*out = 0; (size_t)*out < request->metric_count; ++*out)
        if (strcmp(request->metrics[*out].alias, name) == 0)
            return MT_OK;
    *out = strcmp(name, "_count") == 0 ? MT_BY_COUNT : MT_BY_KEY;
    return *out == MT_BY_COUNT || strcmp(name, "_key") == 0
               ? MT_OK
               : mt_fail(err, MT_EPARAM,
                         "buckets are ordered by _count, _key or a metric, not %.255s", name);
}

static mt_code compile_level(const mt_bucketing *request, const mt_schema *schema, mt_arena *arena,
                             mt_bucket_level *out, mt_err *err)
{
    if (!request->fields.count || !request->size ||
        (request->search_size && request->search_size < request->size))
        return mt_fail(err, MT_EPARAM,
                       "each level needs fields, a size, and no smaller search_size");
    if (request->metric_count > MAX_METRICS || request->order.count > MAX_METRICS)
        return mt_fail(err, MT_ETOOLARGE, "a level has at most %d metrics and orders", MAX_METRICS);
    *out = (mt_bucket_level){request, .metrics = MT_NEW(arena, mt_aggregate, request->metric_count),
                             .order = MT_NEW(arena, int, request->order.count),
                             .values = MT_NEW(arena, mt_column, request->metric_count)};
    MT_TRY(mt_arena_check(arena, err));
    MT_TRY(mt_terms_for_groups(request->fields, schema, arena, &out->terms, err));
    for (size_t i = 0; i < out->terms.count; i++)
        if (out->terms.items[i].of.type == MT_JSON)
            return mt_fail(err, MT_EPARAM, "JSON, as in %.255s, is not supported",
                           request->fields.items[i]);
    for (size_t i = 0; i < request->metric_count; i++)
        if (compile_metric(&request->metrics[i], schema, &out->metrics[i], err))
            return mt_wrap(err, "metric %.255s", request->metrics[i].alias);
    for (size_t i = 0; i < request->order.count; i++)
        MT_TRY(find_order(request, request->order.items[i].field, &out->order[i], err));
    return mt_terms_for_order(request->hit_order, schema, true, arena, &out->hit_order, err);
}

mt_code mt_bucket_plan_compile(const mt_bucketing *request, const mt_schema *schema,
                               mt_arena *arena, mt_bucket_plan *out, mt_err *err)
{
    *out = (mt_bucket_plan){MT_NEW(arena, mt_bucket_level, MAX_LEVELS), .limit = 1, .size = 1};
    if (!out->levels)
        return mt_out_of_memory(err);
    for (mt_bucket_level *level = out->levels; request; request = request->inner, level++) {
        if (level == out->levels + MAX_LEVELS)
            return mt_fail(err, MT_EPARAM, "search aggregation nests at most %d levels",
                           MAX_LEVELS);
        if (compile_level(request, schema, arena, level, err) ||
            mt_terms_for_groups(request->fields, schema, arena, &out->terms, err))
            return mt_wrap(err, "search aggregation");
        level->inner = request->inner ? level + 1 : NULL;
        size_t sought = MT_MAX(request->size, request->search_size);
        if (sought > MT_MAX_TOP_K || (out->limit *= sought) > MT_MAX_TOP_K ||
            request->top_hits > MT_MAX_TOP_K)
            return mt_fail(
                err, MT_EPARAM,
                "search aggregation: the product of the sizes, and top_hits, are at most %d",
                MT_MAX_TOP_K);
        out->size = MT_MAX(out->size, request->top_hits);
    }
    return MT_OK;
}
