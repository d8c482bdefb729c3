/* Search and Query. */
#include <strings.h>

#include "base/text.h"
#include "server/exchange.h"
#include "server/read_params.h"
#include "server/wire_columns.h"
#include "server/wire_values.h"

static const char COUNT_ALL[] = "count(*)";

typedef struct {
    const char *name;
    bool present;
} feature;

static mt_code refuse_any(const feature *features, size_t count, mt_err *err)
{
    for (size_t i = 0; i < count; i++)
        if (features[i].present)
            return mt_fail(err, MT_EPARAM, "%s is not supported", features[i].name);
    return MT_OK;
}

/* The whole result as one batch, unless its size alone shows that it cannot be sent. */
static mt_code read_all(mt_call *call, mt_batch *out, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(call->result);
    size_t least_row_size = 1;
    for (size_t i = 0; i < info->field_count; i++)
        least_row_size += 1 + (info->fields[i].type == MT_FLOAT_VECTOR ? 4 * info->fields[i].dim
                                                                       : info->fields[i].dim / 8);
    if (info->rows > MT_MAX_REPLY_SIZE / least_row_size)
        return mt_fail(err, MT_ETOOLARGE, MT_REPLY_TOO_LARGE);
    return mt_result_next(call->result, MT_NO_LIMIT, out, err);
}

#define ADD_COLUMNS(call, message, info, batch)                                     \
    for (size_t f = 0; f < (info)->field_count; f++) {                              \
        WIRE_ADD(call, message, fields_data,                                        \
                 mt_column_to_wire(call, &(info)->fields[f], &(batch).columns[f])); \
        WIRE_ADD(call, message, output_fields, (char *)(info)->fields[f].name);     \
    }

static mt_code read_queries(mt_call *call, const Wire__SearchRequest *wire,
                            mt_search_request *request, mt_err *err)
{
    if (wire->ids) {
        mt_value keys = mt_keys_from_wire(call, wire->ids);
        request->keys = keys.list.items;
        request->count = keys.list.count;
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
    request->vectors = vectors;
    request->count = group->n_values;
    request->vector_type = (mt_type)group->type;
    return mt_arena_check(&call->arena, err);
}

static Wire__Hits *hits_to_wire(mt_call *call, const mt_result_info *info, const mt_batch *batch)
{
    Wire__Hits *hits = WIRE_NEW(call, hits);
    hits->num_queries = (int64_t)info->query_count;
    hits->scores = (float *)info->distances;
    hits->n_scores = info->rows;
    hits->ids = mt_keys_to_wire(call, &batch->keys);
    hits->primary_field_name = (char *)info->key->name;
    for (size_t q = 0; q < info->query_count; q++) {
        WIRE_ADD(call, hits, topks, (int64_t)info->hit_counts[q]);
        hits->top_k = MT_MAX(hits->top_k, (int64_t)info->hit_counts[q]);
    }
    ADD_COLUMNS(call, hits, info, *batch)
    if (info->token) {
        Wire__IteratorPlace *place = WIRE_NEW(call, iterator_place);
        place->token = (char *)info->token;
        place->cursor = (char *)info->cursor;
        place->last_bound = info->last_bound;
        hits->search_iterator_v2_results = place;
    }
    return hits;
}

static mt_code search(mt_call *call, mt_err *err)
{
    const Wire__SearchRequest *wire = call->request;
    const feature features[] = {
        {"a ranker", wire->function_score.len || wire->n_function_chains},
        {"a search with sub-requests", wire->n_sub_reqs},
        {"a highlighter", wire->highlighter.len},
        {"search aggregation", wire->search_aggregation.len},
        {"a namespace", wire->namespace_.len},
        {"row-level security", wire->rls_principal.len},
    };
    MT_TRY(refuse_any(features, MT_COUNT(features), err));
    mt_read read = {WIRE_REF(call, wire), .partitions = WIRE_NAMES(wire, partition_names),
                    .filter = mt_bytes_from_wire(wire->dsl),
                    .fields = WIRE_NAMES(wire, output_fields),
                    .session = wire->guarantee_timestamp};
    mt_search_request request = {0};
    mt_pairs params = WIRE_PAIRS(call, wire, search_params);
    MT_TRY(mt_templates_from_wire(call, wire->expr_template_values, wire->n_expr_template_values,
                                  &read, err));
    MT_TRY(mt_search_params(params, &call->arena, &read, &request, err));
    MT_TRY(read_queries(call, wire, &request, err));

    mt_batch batch;
    MT_TRY(mt_search(call->engine, &read, &request, &call->result, err));
    MT_TRY(read_all(call, &batch, err));
    const mt_result_info *info = mt_result_describe(call->result);
    Wire__SearchReply *reply = call->reply;
    reply->results = hits_to_wire(call, info, &batch);
    reply->collection_name = wire->collection_name;
    reply->session_ts = info->session;
    return MT_OK;
}

static mt_code hybrid_search(mt_call *call, mt_err *err)
{
    (void)call;
    return mt_fail(err, MT_EPARAM, "hybrid search is not supported");
}

static mt_code count(mt_call *call, mt_read *read, size_t limit, mt_err *err)
{
    static const mt_field field = {.name = COUNT_ALL, .type = MT_INT64};
    if (limit != MT_NO_LIMIT)
        return mt_fail(err, MT_EPARAM, "count entities with pagination is not allowed");
    uint64_t *total = MT_NEW(&call->arena, uint64_t, 1);
    if (!total)
        return mt_out_of_memory(err);
    read->fields.count = 0;
    MT_TRY(mt_count(call->engine, read, total, err));
    mt_column column = {.width = sizeof *total, .rows = 1, .data = (uint8_t *)total};
    Wire__QueryReply *reply = call->reply;
    WIRE_ADD(call, reply, fields_data, mt_column_to_wire(call, &field, &column));
    WIRE_ADD(call, reply, output_fields, (char *)COUNT_ALL);
    return MT_OK;
}

static mt_code query(mt_call *call, mt_err *err)
{
    const Wire__QueryRequest *wire = call->request;
    Wire__QueryReply *reply = call->reply;
    const feature features[] = {{"a namespace", wire->namespace_.len},
                                {"row-level security", wire->rls_principal.len}};
    MT_TRY(refuse_any(features, MT_COUNT(features), err));
    mt_read read = {WIRE_REF(call, wire), .partitions = WIRE_NAMES(wire, partition_names),
                    .filter = mt_bytes_from_wire(wire->expr),
                    .fields = WIRE_NAMES(wire, output_fields),
                    .session = wire->guarantee_timestamp};
    size_t offset, limit;
    mt_pairs params = WIRE_PAIRS(call, wire, query_params);
    MT_TRY(mt_templates_from_wire(call, wire->expr_template_values, wire->n_expr_template_values,
                                  &read, err));
    MT_TRY(mt_query_params(params, &read, &offset, &limit, err));
    reply->collection_name = wire->collection_name;

    if (read.fields.count == 1 && strcasecmp(read.fields.items[0], COUNT_ALL) == 0)
        return count(call, &read, limit, err);
    for (size_t i = 0; i < read.fields.count; i++)
        if (strchr(read.fields.items[i], '('))
            return mt_fail(
                err, MT_EPARAM,
                "the output field %.255s is not supported; the only aggregate is count(*), alone",
                read.fields.items[i]);
    if (limit == MT_NO_LIMIT && mt_text_trim(read.filter).size == 0)
        return mt_fail(err, MT_EPARAM, "empty expression should be used with limit");

    mt_batch batch;
    MT_TRY(mt_query(call->engine, &read, offset, limit, &call->result, err));
    MT_TRY(read_all(call, &batch, err));
    const mt_result_info *info = mt_result_describe(call->result);
    ADD_COLUMNS(call, reply, info, batch)
    reply->primary_field_name = (char *)info->key->name;
    reply->session_ts = info->session;
    return MT_OK;
}

const mt_handler mt_read_handlers[] = {
    {"Search", search},
    {"Query", query},
    {"HybridSearch", hybrid_search},
    {NULL, NULL},
};
