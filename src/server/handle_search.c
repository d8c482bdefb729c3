/* Search and HybridSearch. */
#include "base/text.h"
#include "server/read_params.h"
#include "server/reads.h"
#include "server/wire_buckets.h"
#include "server/wire_columns.h"
#include "server/wire_values.h"

static mt_code read_queries(mt_call *call, const Wire__SearchRequest *wire, mt_nearest *out,
                            mt_err *err)
{
    if (wire->ids) {
        mt_value keys = mt_keys_from_wire(call, wire->ids);
        out->keys = keys.list.items;
        out->count = keys.list.count;
        return mt_arena_check(&call->arena, err);
    }
    if (!wire->placeholder_group || wire->placeholder_group->n_placeholders != 1)
        return mt_fail(err, MT_EPARAM, "a search needs one group of query vectors, or ids");
    const Wire__Placeholder *group = wire->placeholder_group->placeholders[0];
    if (wire->nq && (uint64_t)wire->nq != group->n_values)
        return mt_fail(err, MT_EPARAM, "nq differs from the number of query vectors, %zu",
                       group->n_values);
    mt_bytes *vectors = MT_NEW(&call->arena, mt_bytes, group->n_values);
    for (size_t i = 0; vectors && i < group->n_values; i++)
        vectors[i] = mt_bytes_from_wire(group->values[i]);
    out->vectors = vectors;
    out->count = group->n_values;
    out->vector_type = (mt_type)group->type;
    return mt_arena_check(&call->arena, err);
}

static mt_code read_ranking(mt_call *call, const Wire__Ranking *wire, mt_ranking *out, mt_err *err)
{
    if (!wire || !wire->n_functions)
        return MT_OK;
    mt_ranker *items = MT_NEW(&call->arena, mt_ranker, wire->n_functions);
    for (size_t i = 0; items && i < wire->n_functions; i++) {
        const Wire__Function *function = wire->functions[i];
        if (function->type != MT_FUNCTION_RERANK)
            return mt_fail(err, MT_EPARAM, "the ranker %.255s is no Rerank function",
                           function->name);
        items[i] = (mt_ranker){WIRE_NAMES(function, input_field_names),
                               WIRE_PAIRS(call, function, params)};
    }
    *out = (mt_ranking){items, wire->n_functions, WIRE_PAIRS(call, wire, params)};
    return mt_arena_check(&call->arena, err);
}

static mt_code read_search(mt_call *call, const Wire__SearchRequest *wire, mt_read *read,
                           mt_search_request *request, mt_err *err)
{
    const mt_feature features[] = {
        {"a function chain", wire->n_function_chains},
        {"a search with sub-requests", wire->n_sub_reqs},
        {"a highlighter", wire->highlighter.len},
        {"a namespace", wire->namespace_.len},
        {"row-level security", wire->rls_principal.len},
    };
    MT_TRY(mt_refuse_features(features, MT_COUNT(features), err));
    *read =
        (mt_read){WIRE_REF(call, wire), .partitions = WIRE_NAMES(wire, partition_names),
                  .filter.text = mt_bytes_from_wire(wire->dsl),
                  .fields = WIRE_NAMES(wire, output_fields), .session = wire->guarantee_timestamp};
    *request = (mt_search_request){0};
    mt_pairs params = WIRE_PAIRS(call, wire, search_params);
    MT_TRY(mt_templates_from_wire(call, wire->expr_template_values, wire->n_expr_template_values,
                                  &read->filter, err));
    MT_TRY(mt_bucketing_from_wire(call, wire->search_aggregation, &request->buckets, err));
    MT_TRY(mt_search_params(params, &call->arena, read, request, err));
    MT_TRY(read_ranking(call, wire->function_score, &request->ranking, err));
    return read_queries(call, wire, &request->nearest, err);
}

static void add_hits(mt_call *call, const mt_result_info *info, const mt_batch *batch,
                     Wire__Hits *hits)
{
    hits->scores = (float *)info->distances;
    hits->n_scores = info->rows;
    hits->ids = mt_keys_to_wire(call, &batch->keys);
    for (size_t q = 0; q < info->query_count; q++) {
        WIRE_ADD(call, hits, topks, (int64_t)info->hit_counts[q]);
        hits->top_k = MT_MAX(hits->top_k, (int64_t)info->hit_counts[q]);
    }
    WIRE_SET_FIELDS(call, hits, info, batch);
    for (size_t i = 0; i < info->group_field_count; i++)
        WIRE_ADD(call, hits, group_by_field_values,
                 mt_column_to_wire(call, &info->group_fields[i], &batch->groups[i]));
    if (hits->n_group_by_field_values == 1)
        hits->group_by_field_value = hits->group_by_field_values[0];
    if (info->token) {
        Wire__IteratorPlace *place = WIRE_NEW(call, iterator_place);
        place->token = (char *)info->token;
        place->cursor = (char *)info->cursor;
        place->last_bound = info->last_bound;
        hits->search_iterator_v2_results = place;
    }
}

static mt_code answer(mt_call *call, const mt_read *read, const mt_search_request *request,
                      mt_err *err)
{
    mt_batch batch;
    MT_TRY(mt_search(call->engine, read, request, &call->result, err));
    MT_TRY(mt_call_read_all(call, &batch, err));
    const mt_result_info *info = mt_result_describe(call->result);
    Wire__SearchReply *reply = call->reply;
    reply->collection_name = (char *)read->collection.name;
    reply->session_ts = info->session;
    Wire__Hits *hits = reply->results = WIRE_NEW(call, hits);
    hits->num_queries = (int64_t)info->query_count;
    hits->primary_field_name = (char *)info->key->name;
    if (request->buckets)
        return mt_buckets_to_wire(call, request->buckets, info, &batch, hits, err);
    add_hits(call, info, &batch, hits);
    return MT_OK;
}

static mt_code search(mt_call *call, mt_err *err)
{
    mt_read read;
    mt_search_request request;
    MT_TRY(read_search(call, call->request, &read, &request, err));
    return answer(call, &read, &request, err);
}

static bool same_names(mt_names a, mt_names b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = mt_names_contain(b, a.items[i]) && mt_names_contain(a, b.items[i]);
    return same;
}

/* pymilvus repeats the options of a hybrid search in each of its searches, and sends some only
 * there. So the first search's options are the defaults of the whole. */
static mt_code read_leg(mt_call *call, const Wire__HybridSearchRequest *wire, size_t index,
                        mt_read *read, mt_search_request *request, mt_search_leg *out, mt_err *err)
{
    mt_read own_read;
    mt_search_request own;
    MT_TRY(read_search(call, wire->requests[index], &own_read, &own, err));
    if (index == 0) {
        request->grouping = own.grouping;
        request->order = own.order;
        read->timezone = own_read.timezone;
        MT_TRY(
            mt_rank_params(WIRE_PAIRS(call, wire, rank_params), &call->arena, read, request, err));
    }
    const mt_feature features[] = {
        {"an offset of its own", own.offset && own.offset != request->offset},
        {"a grouping of its own",
         own.grouping.fields.count && !same_names(own.grouping.fields, request->grouping.fields)},
        {"a list of partitions of its own",
         own_read.partitions.count && !same_names(own_read.partitions, read->partitions)},
        {"an iterator", own_read.iterating},
        {"search aggregation", own.buckets},
    };
    *out = (mt_search_leg){own.nearest, own_read.filter, own.limit, own.ranking};
    return mt_refuse_features(features, MT_COUNT(features), err);
}

static mt_code hybrid_search(mt_call *call, mt_err *err)
{
    const Wire__HybridSearchRequest *wire = call->request;
    const mt_feature features[] = {
        {"a function chain", wire->n_function_chains},
        {"a namespace", wire->namespace_.len},
        {"row-level security", wire->rls_principal.len},
        {"a hybrid search of no searches", !wire->n_requests},
    };
    MT_TRY(mt_refuse_features(features, MT_COUNT(features), err));
    mt_read read = {WIRE_REF(call, wire), .partitions = WIRE_NAMES(wire, partition_names),
                    .fields = WIRE_NAMES(wire, output_fields),
                    .session = wire->guarantee_timestamp};
    mt_search_leg *legs = MT_NEW(&call->arena, mt_search_leg, wire->n_requests);
    mt_search_request request = {.legs = legs, .leg_count = wire->n_requests};
    if (!legs)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < wire->n_requests; i++)
        MT_TRY(read_leg(call, wire, i, &read, &request, &legs[i], err));
    /* Some clients send a default strategy beside the function that replaces it. */
    MT_TRY(read_ranking(call, wire->function_score, &request.ranking, err));
    return answer(call, &read, &request, err);
}

const mt_handler mt_search_handlers[] = {
    {"Search", search}, {"HybridSearch", hybrid_search}, {NULL, NULL}};
