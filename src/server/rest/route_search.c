/* entities/search and entities/hybrid_search. */
#include <string.h>

#include "server/read_params.h"
#include "server/reads.h"
#include "server/rest/buckets.h"
#include "server/rest/queries.h"
#include "server/rest/read_options.h"
#include "server/rest/rows.h"
#include "server/rest/schema.h"
#include "server/rest/values.h"

/* Leaves *out alone if the body has no ranker. */
static void read_ranking(mt_body score, mt_ranking *out)
{
    mt_body_expect(score, "", "functions params");
    mt_body list = mt_body_member(score, "functions");
    size_t count = mt_body_count(list);
    mt_ranker *items = MT_NEW(score.arena, mt_ranker, count);
    for (size_t i = 0; items && i < count; i++) {
        mt_body item = mt_body_item(list, i);
        mt_function function = mt_body_function(item);
        if (function.type != MT_FUNCTION_RERANK)
            mt_body_refuse(item, MT_EPARAM, "is no Rerank function");
        items[i] = (mt_ranker){function.inputs, function.params};
    }
    if (items && count)
        *out = (mt_ranking){items, count, mt_body_pairs(score, "params")};
}

static mt_code read_queries(mt_body search, const mt_schema *schema, mt_nearest *out, mt_err *err)
{
    mt_body data = mt_body_member(search, "data"), ids = mt_body_member(search, "ids");
    if (!mt_body_count(ids))
        return mt_body_queries(data, schema, out, err);
    if (mt_body_count(data))
        mt_body_refuse(search, MT_EPARAM, "has both data and ids");
    mt_value keys = mt_body_keys(ids, schema);
    out->keys = keys.list.items;
    out->count = keys.list.count;
    return mt_body_check(search, err);
}

/* A whole search, or one of a hybrid search's, which has its parameters under another key. */
static mt_code read_search(mt_body search, const char *params_key, const mt_schema *schema,
                           mt_read *read, mt_search_request *request, mt_err *err)
{
    mt_pairs options =
        mt_body_read_options(search, "topk", mt_body_integer(search, "limit", 1, MT_DEFAULT_LIMIT));
    mt_body_add_option(search, "anns_field", mt_body_text(search, "annsField"), &options);
    mt_body_add_option(search, "metric_type", mt_body_text(search, "metricType"), &options);
    mt_body_add_search_params(search, params_key, &options);
    request->buckets = mt_body_bucketing(mt_body_member(search, "searchAggregation"));
    read_ranking(mt_body_member(search, "functionScore"), &request->ranking);
    MT_TRY(mt_body_check(search, err));
    MT_TRY(mt_search_params(options, search.arena, read, request, err));
    return read_queries(search, schema, &request->nearest, err);
}

static mt_code answer(mt_rest_call *call, const mt_read *read, const mt_search_request *request,
                      mt_err *err)
{
    MT_TRY(mt_search(call->engine, read, request, &call->result, err));
    if (request->buckets)
        return mt_reply_buckets(call, request->buckets, err);
    MT_TRY(mt_reply_rows(call, err));
    const mt_result_info *info = mt_result_describe(call->result);
    mt_reply_open(call->out, "topks", '[');
    for (size_t q = 0; q < info->query_count; q++)
        mt_reply_integer(call->out, NULL, (int64_t)info->hit_counts[q]);
    mt_reply_close(call->out, ']');
    return MT_OK;
}

static mt_code search(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    MT_TRY(mt_rest_collection(call, &info, err));
    mt_read read = mt_rest_read(call);
    mt_search_request request = {0};
    MT_TRY(read_search(call->body, "searchParams", &info->schema, &read, &request, err));
    return answer(call, &read, &request, err);
}

static bool repeats_grouping(mt_grouping own, mt_grouping whole)
{
    return own.fields.count == 1 && whole.fields.count == 1 &&
           strcmp(own.fields.items[0], whole.fields.items[0]) == 0;
}

static mt_code read_leg(mt_body leg, const mt_schema *schema, const mt_search_request *whole,
                        mt_search_leg *out, mt_err *err)
{
    /* Milvus's own examples have outputFields here, where it means nothing. */
    mt_body_expect(leg, "limit",
                   "data ids annsField filter exprParams params metricType offset groupingField "
                   "functionScore ignoreGrowing outputFields");
    mt_read own_read = {.filter = mt_body_filter(leg)};
    mt_search_request own = {0};
    MT_TRY(read_search(leg, "params", schema, &own_read, &own, err));
    const mt_feature features[] = {
        {"an offset of its own", own.offset && own.offset != whole->offset},
        {"a grouping of its own",
         own.grouping.size ||
             (own.grouping.fields.count && !repeats_grouping(own.grouping, whole->grouping))},
        {"an order of its own", own.order.count},
        {"a rounding of its own", own.rounded},
        {"a time zone of its own", own_read.timezone},
    };
    *out = (mt_search_leg){own.nearest, own_read.filter, own.limit, own.ranking};
    return mt_refuse_features(features, MT_COUNT(features), err) ? mt_wrap(err, "%s", leg.path)
                                                                 : MT_OK;
}

static mt_code read_fusion(mt_body body, mt_read *read, mt_search_request *request, mt_err *err)
{
    mt_pairs options =
        mt_body_read_options(body, "limit", mt_body_integer(body, "limit", 1, MT_DEFAULT_LIMIT));
    mt_body rerank = mt_body_member(body, "rerank");
    mt_body_expect(rerank, "", "strategy params");
    mt_body_add_option(body, "strategy", mt_body_text(rerank, "strategy"), &options);
    mt_body params = mt_body_member(rerank, "params");
    if (mt_body_is(params, json_type_object))
        mt_body_add_option(body, "params", mt_json_print(params.json), &options);
    MT_TRY(mt_body_check(body, err));
    MT_TRY(mt_rank_params(options, body.arena, read, request, err));
    read_ranking(mt_body_member(body, "functionScore"), &request->ranking);
    return mt_body_check(body, err);
}

static mt_code hybrid_search(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    MT_TRY(mt_rest_collection(call, &info, err));
    mt_read read = mt_rest_read(call);
    mt_body list = mt_body_member(call->body, "search");
    size_t count = mt_body_count(list);
    if (!count)
        mt_body_refuse(list, MT_EREQUIRED, "is required");
    mt_search_leg *legs = MT_NEW(list.arena, mt_search_leg, count);
    if (!legs)
        return mt_out_of_memory(err);
    mt_search_request request = {.legs = legs, .leg_count = count};
    MT_TRY(read_fusion(call->body, &read, &request, err));
    for (size_t i = 0; i < count; i++)
        MT_TRY(read_leg(mt_body_item(list, i), &info->schema, &request, &legs[i], err));
    return answer(call, &read, &request, err);
}

#define HIT_KEYS                                                                        \
    MT_READ_KEYS " limit offset groupingField groupByFields groupSize strictGroupSize " \
                 "orderByFields functionScore timezone"

const mt_rest_handler mt_search_routes[] = {
    {"entities/search", MT_ROUTE_READ, search, "collectionName",
     HIT_KEYS " data ids annsField filter exprParams searchParams searchAggregation"},
    {"entities/hybrid_search", MT_ROUTE_READ, hybrid_search, "collectionName search",
     HIT_KEYS " rerank"},
    {"entities/advanced_search", MT_ROUTE_READ, hybrid_search, "collectionName search",
     HIT_KEYS " rerank"},
    {0},
};
