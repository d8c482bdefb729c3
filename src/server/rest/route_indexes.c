/* Routes about indexes. */
#include "server/rest/routes.h"

static mt_index_info read_index(mt_body body)
{
    mt_body_expect(body, "fieldName", "indexName indexType metricType params");
    mt_index_info index = {.name = mt_body_text(body, "indexName"),
                           .field = mt_body_text(body, "fieldName")};
    mt_body_add_option(body, "index_type", mt_body_text(body, "indexType"), &index.params);
    mt_body_add_option(body, "metric_type", mt_body_text(body, "metricType"), &index.params);
    mt_pairs params = mt_body_pairs(body, "params");
    for (size_t i = 0; i < params.count; i++)
        mt_body_add_option(body, params.items[i].key, params.items[i].value, &index.params);
    return index;
}

mt_code mt_rest_create_indexes(mt_rest_call *call, mt_err *err)
{
    mt_body list = mt_body_member(call->body, "indexParams");
    size_t count = mt_body_count(list);
    mt_index_info *indexes = MT_NEW(list.arena, mt_index_info, count);
    if (!indexes)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        indexes[i] = read_index(mt_body_item(list, i));
    MT_TRY(mt_body_check(list, err));
    for (const mt_index_info *index = indexes; index < indexes + count; index++)
        MT_TRY(mt_index_create(call->engine, call->ref, index->field, index->name, index->params,
                               err));
    return MT_OK;
}

/* A blank name would match every index. */
static mt_code read_name(mt_body body, const char **out, mt_err *err)
{
    if (!*(*out = mt_body_text(body, "indexName")))
        mt_body_refuse(mt_body_member(body, "indexName"), MT_EREQUIRED, "is required");
    return mt_body_check(body, err);
}

static mt_code drop(mt_rest_call *call, mt_err *err)
{
    const char *name;
    MT_TRY(read_name(call->body, &name, err));
    return mt_index_drop(call->engine, call->ref, "", name, err);
}

static mt_code list(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    MT_TRY(mt_rest_collection(call, &info, err));
    mt_reply_open(call->out, "data", '[');
    for (size_t i = 0; i < info->index_count; i++)
        mt_reply_text(call->out, NULL, info->indexes[i].name);
    mt_reply_close(call->out, ']');
    return MT_OK;
}

static void add_index(mt_buffer *out, const mt_index_info *index, const mt_index_status *status,
                      uint64_t rows)
{
    uint64_t indexed = MT_MIN(status->indexed_rows, rows);
    mt_reply_open(out, NULL, '{');
    mt_reply_text(out, "indexName", index->name);
    mt_reply_text(out, "fieldName", index->field);
    mt_reply_text(out, "indexType", mt_pairs_get(index->params, "index_type"));
    mt_reply_text(out, "metricType", mt_pairs_get(index->params, "metric_type"));
    mt_reply_pairs(out, "indexParams", index->params);
    mt_reply_text(out, "indexState",
                  status->building       ? "InProgress"
                  : status->failure.code ? "Failed"
                                         : "Finished");
    mt_reply_integer(out, "totalRows", (int64_t)rows);
    mt_reply_integer(out, "indexedRows", (int64_t)indexed);
    mt_reply_integer(out, "pendingRows", (int64_t)(rows - indexed));
    mt_reply_text(out, "failReason", status->failure.code ? status->failure.message : "");
    mt_reply_close(out, '}');
}

static mt_code describe(mt_rest_call *call, mt_err *err)
{
    const char *name;
    const mt_collection_info *info;
    MT_TRY(read_name(call->body, &name, err));
    MT_TRY(mt_rest_collection(call, &info, err));
    for (size_t i = 0; i < info->index_count; i++) {
        if (!mt_index_matches(&info->indexes[i], "", name))
            continue;
        mt_index_status status;
        MT_TRY(mt_index_describe_status(call->engine, call->ref, name, 0, &status, err));
        mt_reply_open(call->out, "data", '[');
        add_index(call->out, &info->indexes[i], &status, info->stored_rows);
        mt_reply_close(call->out, ']');
        return MT_OK;
    }
    return mt_fail(err, MT_ENOINDEX, "index not found[collection=%s][indexName=%.255s]", info->name,
                   name);
}

const mt_rest_handler mt_index_routes[] = {
    {"indexes/create", MT_ROUTE_CHANGE, mt_rest_create_indexes, "collectionName indexParams", ""},
    {"indexes/drop", MT_ROUTE_CHANGE, drop, "collectionName indexName", ""},
    {"indexes/list", MT_ROUTE_DESCRIBE, list, "collectionName", ""},
    {"indexes/describe", MT_ROUTE_DESCRIBE, describe, "collectionName indexName", ""},
    {0},
};
