/* A search is one or more legs, each of which finds hits; then those are fused, grouped, cut to the
 * limit and sorted. A plain search is one leg. */
#include <inttypes.h>
#include <math.h>

#include "engine/leases.h"
#include "engine/probe.h"
#include "engine/rankers.h"
#include "model/column.h"
#include "query/buckets.h"
#include "query/ordered.h"
#include "query/sharing.h"

enum { MAX_HITS = 1 << 24, MAX_LEGS = 1024, MAX_DECIMALS = 6 };

typedef struct {
    mt_probe probe;
    mt_boosts boosts;
    size_t limit;
} leg;

typedef struct {
    mt_reading *reading;
    const mt_search_request *request;
    mt_rankers rankers;
    mt_terms groups, order;
    size_t limit, offset, group_size;
    mt_bucket_plan buckets;
    leg *legs;
    size_t leg_count;
} plan;

static mt_code check_limit(size_t limit, size_t offset, mt_err *err)
{
    if (limit < 1 || limit > MT_MAX_TOP_K || offset > MT_MAX_TOP_K - limit)
        return mt_fail(err, MT_EPARAM,
                       "the limit (topk), with the offset, must be in range [1, %d]", MT_MAX_TOP_K);
    return MT_OK;
}

static mt_code check_combination(const mt_read *read, const mt_search_request *request, mt_err *err)
{
    bool shaped = request->leg_count || request->ranking.count || request->grouping.fields.count ||
                  request->order.count;
    if (request->rounded && (request->decimals < 0 || request->decimals > MAX_DECIMALS))
        return mt_fail(err, MT_EPARAM, "round_decimal must be -1 or from 0 to %d", MAX_DECIMALS);
    if (read->iterating && (shaped || request->buckets))
        return mt_fail(
            err, MT_EPARAM,
            "a search iterator takes no groups, order, rankers, aggregation or hybrid search");
    if (request->paging && (!read->iterating || request->nearest.count > 1 || request->offset))
        return mt_fail(err, MT_EPARAM, "a search iterator takes one query and no offset");
    if (request->buckets && (shaped || request->offset))
        return mt_fail(
            err, MT_EPARAM,
            "search aggregation takes no offset, groups, order, rankers or hybrid search");
    if (request->leg_count && read->filter.text.size)
        return mt_fail(err, MT_EPARAM,
                       "a hybrid search has a filter for each search, and none of its own");
    if (request->leg_count > MAX_LEGS)
        return mt_fail(err, MT_ETOOLARGE, "a hybrid search has at most %d searches", MAX_LEGS);
    return MT_OK;
}

static mt_code plan_groups(plan *p, mt_err *err)
{
    mt_result *result = p->reading->result;
    const mt_grouping *grouping = &p->request->grouping;
    if (p->request->buckets) {
        MT_TRY(mt_bucket_plan_compile(p->request->buckets, &result->version->schema, &result->arena,
                                      &p->buckets, err));
        p->groups = p->buckets.terms;
        p->limit = p->buckets.limit;
        p->group_size = p->buckets.size;
        return MT_OK;
    }
    mt_type cast = p->groups.json_type = grouping->json_type;
    if (cast && cast != MT_BOOL && cast != MT_VARCHAR && !mt_type_is_integer(cast))
        return mt_fail(err, MT_EPARAM, "json_type must be Bool, an integer type or VarChar");
    if (grouping->size > MT_MAX_TOP_K)
        return mt_fail(err, MT_EPARAM, "group_size must be in range [1, %d]", MT_MAX_TOP_K);
    p->groups.strict_cast = grouping->strict_cast;
    p->group_size = MT_MAX(grouping->size, 1);
    MT_TRY(mt_terms_for_groups(grouping->fields, &result->version->schema, &result->arena,
                               &p->groups, err));
    bool has_json = false;
    for (size_t i = 0; i < p->groups.count; i++)
        has_json |= p->groups.items[i].of.type == MT_JSON;
    if (p->group_size > 1 && !p->groups.count)
        return mt_fail(err, MT_EPARAM, "group_size needs a field to group by");
    return cast && !has_json ? mt_fail(err, MT_EPARAM, "json_type needs JSON to group by") : MT_OK;
}

static mt_code plan_leg(plan *p, const mt_search_leg *request, leg *out, mt_err *err)
{
    mt_rankers own;
    *out = (leg){.probe.selection = p->reading->selection, .limit = request->limit};
    MT_TRY(check_limit(request->limit, 0, err));
    if (request->filter.text.size)
        MT_TRY(mt_reading_compile(p->reading, request->filter, &out->probe.selection.filter, err));
    MT_TRY(mt_probe_prepare(p->reading, &request->nearest, &out->probe, err));
    MT_TRY(mt_rankers_compile(p->reading, request->boosts, 1, &own, err));
    out->boosts = own.boosts.count ? own.boosts : p->rankers.boosts;
    if (own.fuses || (own.boosts.count && p->rankers.boosts.count))
        return mt_fail(err, MT_EPARAM,
                       "its only rankers can be boosts, and only if the hybrid search has none");
    if (p->groups.count && (out->boosts.count || request->nearest.radius))
        return mt_fail(err, MT_EPARAM, "a search with groups takes no boost ranker and no radius");
    if (out->probe.queries.count != p->legs->probe.queries.count)
        return mt_fail(err, MT_EPARAM, "its number of queries (nq) differs from the first one's");
    return MT_OK;
}

static mt_code make_plan(plan *p, const mt_read *read, mt_err *err)
{
    const mt_search_request *request = p->request;
    mt_reading *reading = p->reading;
    MT_TRY(mt_result_choose_fields(reading->result, read->fields, false, err));
    MT_TRY(check_combination(read, request, err));
    MT_TRY(plan_groups(p, err));
    MT_TRY(check_limit(p->limit, p->offset, err));
    MT_TRY(mt_terms_for_order(request->order, &reading->selection.version->schema, false,
                              &reading->scratch, &p->order, err));
    MT_TRY(mt_rankers_compile(reading, request->ranking, p->leg_count, &p->rankers, err));
    p->rankers.fuses |= request->leg_count > 0;
    if (!(p->legs = MT_NEW(&reading->scratch, leg, p->leg_count)))
        return mt_out_of_memory(err);
    mt_search_leg only = {request->nearest, .limit = p->offset + p->limit};
    for (size_t i = 0, hits = 0; i < p->leg_count; i++) {
        if (plan_leg(p, request->leg_count ? &request->legs[i] : &only, &p->legs[i], err))
            return request->leg_count ? mt_wrap(err, "search %zu", i) : mt_failure_code(err);
        if ((hits += p->legs[i].probe.queries.count * p->legs[i].limit * p->group_size) > MAX_HITS)
            return mt_fail(err, MT_ETOOLARGE, "one search may ask for at most %d hits in all",
                           MAX_HITS);
    }
    return MT_OK;
}

static mt_code run_leg(const plan *p, const leg *l, mt_hits *out, mt_err *err)
{
    mt_group_rule rule = {&p->groups, l->limit, p->group_size};
    if (l->boosts.count)
        return mt_probe_boosted(&l->probe, &l->boosts, l->limit, out, err);
    if (!p->groups.count)
        return mt_probe_nearest_shared(&l->probe, l->limit, out, err);
    MT_TRY(mt_probe_groups(&l->probe, rule, out, err));
    /* RRF then counts ranks group by group, as Milvus does. */
    return p->rankers.fuses
               ? mt_hits_group(l->probe.selection.version, rule, MT_MERGE_MAX, 0, out, err)
               : MT_OK;
}

static mt_code find_hits(const plan *p, mt_hits *out, mt_err *err)
{
    if (!p->rankers.fuses)
        return run_leg(p, p->legs, out, err);
    mt_hits *found = MT_NEW(&p->reading->scratch, mt_hits, p->leg_count);
    mt_metric *metrics = MT_NEW(&p->reading->scratch, mt_metric, p->leg_count);
    if (!found || !metrics)
        return mt_out_of_memory(err);
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < p->leg_count; i++) {
        metrics[i] = p->legs[i].probe.queries.metric;
        rc = run_leg(p, &p->legs[i], &found[i], err);
    }
    if (!rc)
        rc = mt_fuse(p->reading->selection.version, &p->rankers.fusion, found, metrics,
                     p->leg_count, out, err);
    for (size_t i = 0; i < p->leg_count; i++)
        mt_hits_free(&found[i]);
    return rc;
}

static mt_code arrange(const plan *p, mt_result *result, mt_err *err)
{
    if (p->request->buckets) {
        MT_TRY(mt_zone_load(result->timezone, &result->arena, &result->zone, err));
        return mt_buckets_fill(&p->buckets, result->version, &result->hits, result->zone,
                               &result->arena, &result->info.buckets, err);
    }
    if (p->groups.count)
        MT_TRY(mt_hits_group(result->version, (mt_group_rule){&p->groups, p->limit, p->group_size},
                             p->rankers.fuses ? p->request->grouping.scorer : MT_MERGE_MAX,
                             p->offset, &result->hits, err));
    else if (p->offset || p->rankers.fuses)
        MT_TRY(mt_hits_slice(&result->hits, p->offset, p->limit, err));
    return p->order.count
               ? mt_hits_order(result->version, &p->order, &p->groups, &result->hits, err)
               : MT_OK;
}

static mt_code report_groups(const mt_terms *groups, mt_result *result, mt_err *err)
{
    mt_field *fields = MT_NEW(&result->arena, mt_field, groups->count);
    if (!fields)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < groups->count; i++)
        fields[i] = mt_terms_result_field(groups, i);
    MT_TRY(mt_result_add_computed(result, fields, groups->count, err));
    result->info.group_fields = fields;
    result->info.group_field_count = groups->count;
    mt_column keys;
    mt_code rc = mt_terms_keys_of(groups, result->version, &result->hits, &keys, err);
    for (size_t i = 0; !rc && i < keys.rows; i++)
        rc = mt_terms_unpack(groups, mt_column_bytes(&keys, i), result->computed, err);
    mt_column_free(&keys);
    return rc;
}

static mt_code report_scores(const mt_search_request *request, mt_result *result, mt_err *err)
{
    size_t rows, queries = mt_hits_queries(&result->hits),
                 *counts = MT_NEW(&result->arena, size_t, queries);
    const mt_hit *hits = mt_hits_all(&result->hits, &rows);
    float *distances = MT_NEW(&result->arena, float, rows);
    if (!counts || !distances)
        return mt_out_of_memory(err);
    double scale = request->rounded ? pow(10, request->decimals) : 0;
    for (size_t i = 0; i < rows; i++) {
        distances[i] = mt_hits_flip(&result->hits, hits[i].cost);
        if (request->rounded)
            distances[i] = (float)(round(distances[i] * scale) / scale);
    }
    for (size_t q = 0; q < queries; q++)
        counts[q] = mt_hits_start(&result->hits, q + 1) - mt_hits_start(&result->hits, q);
    result->info.query_count = queries;
    result->info.hit_counts = counts;
    result->info.distances = distances;
    result->info.last_bound = rows ? distances[rows - 1] : request->last_bound;
    return MT_OK;
}

static mt_code run(const plan *p, mt_err *err)
{
    mt_result *result = p->reading->result;
    MT_TRY(find_hits(p, &result->hits, err));
    MT_TRY(arrange(p, result, err));
    if (p->groups.count)
        MT_TRY(report_groups(&p->groups, result, err));
    return report_scores(p->request, result, err);
}

static mt_code run_page(mt_engine *engine, const plan *p, mt_err *err)
{
    mt_result *result = p->reading->result;
    mt_pager *pager;
    mt_code rc = mt_pager_take(engine, result->version, p->request, &pager, err);
    if (!rc) {
        p->legs->probe.selection.excluded = (mt_row_sets)pager->given;
        result->info.token = mt_arena_string(&result->arena, pager->token);
        result->info.cursor = mt_arena_format(&result->arena, "%" PRIu64, pager->pages + 1);
        if (!(rc = mt_arena_check(&result->arena, err)))
            rc = run(p, err);
    }
    if (pager)
        mt_pager_return(engine, result->version, pager, rc ? NULL : &result->hits.items,
                        result->info.last_bound);
    return rc;
}

mt_code mt_search(mt_engine *engine, const mt_read *read, const mt_search_request *request,
                  mt_result **out, mt_err *err)
{
    mt_reading reading;
    plan p = {&reading, request, .limit = request->limit, .offset = request->offset,
              .leg_count = MT_MAX(request->leg_count, 1)};
    mt_code rc;
    if (!(rc = mt_reading_begin(engine, read, &reading, err)) && !(rc = make_plan(&p, read, err)))
        rc = request->paging ? run_page(engine, &p, err) : run(&p, err);
    return mt_reading_end(engine, &reading, rc, out);
}
