/* From a path to its route, and from the body's bytes to what the route reads. */
#include "base/text.h"
#include "server/rest/queries.h"
#include "server/rest/routes.h"

static const char PREFIX[] = "/v2/vectordb/";
static const size_t CALL_MEMORY = (size_t)2 << 30;

static const char *const WRITES[] = {
    "entities/insert",           "entities/upsert",
    "entities/delete",           "collections/flush",
    "collections/compact",       "collections/truncate",
    "collections/add_function",  "collections/alter_function",
    "collections/drop_function", "collections/fields/alter_properties",
    "collections/fields/drop",   "collections/struct_fields/add",
    "partitions/create",         "partitions/drop",
    "jobs/import/create",
};

static const char *route_name(const char *path)
{
    return mt_starts_with(path, PREFIX) ? path + strlen(PREFIX) : "";
}

static const mt_rest_handler *find(const char *name)
{
    static const mt_rest_handler *const tables[] = {
        mt_search_routes, mt_query_routes, mt_collection_routes, mt_database_routes,
        mt_index_routes,  mt_job_routes,   mt_load_routes,       mt_partition_routes};
    for (size_t t = 0; t < MT_COUNT(tables); t++)
        for (const mt_rest_handler *handler = tables[t]; handler->path; handler++)
            if (strcmp(handler->path, name) == 0)
                return handler;
    return NULL;
}

mt_route_kind mt_rest_route(const char *path)
{
    const char *name = route_name(path);
    const mt_rest_handler *handler = find(name);
    if (handler)
        return handler->kind;
    return mt_names_contain((mt_names){WRITES, MT_COUNT(WRITES)}, name) ? MT_ROUTE_CHANGE
                                                                        : MT_ROUTE_UNKNOWN;
}

mt_code mt_rest_collection(mt_rest_call *call, const mt_collection_info **out, mt_err *err)
{
    MT_TRY(mt_collection_describe(call->engine, call->ref, out, err));
    call->info = *out;
    return MT_OK;
}

mt_code mt_rest_database(mt_rest_call *call, const mt_database_info **out, mt_err *err)
{
    MT_TRY(mt_database_describe(call->engine, call->ref.database, out, err));
    call->info = *out;
    return MT_OK;
}

static mt_code parse(mt_bytes text, json_object **out, mt_err *err)
{
    text = mt_text_without_bom(text);
    if (!mt_text_trim(text).size)
        text = mt_text("{}");
    MT_TRY(mt_body_check_query_count(text, err));
    if (!mt_json_parse(text, out, err))
        return *out ? MT_OK : mt_fail(err, MT_EBODY, "the body must be an object");
    if (err->code != MT_ECORRUPT)
        return mt_wrap(err, "the body");
    return mt_text_is_utf8(text) ? mt_fail(err, MT_EBODY, "the body: %s", err->message)
                                 : mt_fail(err, MT_EBODY, "the body is not UTF-8");
}

static mt_code run(const mt_rest_handler *handler, const char *database, mt_rest_call *call,
                   mt_err *err)
{
    mt_body body = call->body;
    const char *optional = mt_arena_format(body.arena, "dbName %s", handler->optional);
    if (!optional)
        return mt_out_of_memory(err);
    mt_body_expect(body, handler->required, optional);
    const char *named = mt_body_text(body, "dbName");
    call->ref = (mt_ref){*named                  ? named
                         : mt_is_blank(database) ? "default"
                                                 : database,
                         mt_body_text(body, "collectionName")};
    /* As in Milvus, a blank name counts as none. */
    if (!*named && mt_word_place(handler->required, mt_text("dbName")) >= 0)
        mt_body_refuse(mt_body_member(body, "dbName"), MT_EREQUIRED, "is required");
    if (!*call->ref.name && mt_word_place(handler->required, mt_text("collectionName")) >= 0)
        mt_body_refuse(mt_body_member(body, "collectionName"), MT_EREQUIRED, "is required");
    MT_TRY(mt_body_check(body, err));

    mt_buffer_format(call->out, "{\"code\":0");
    size_t empty_size = call->out->size;
    MT_TRY(handler->run(call, err));
    mt_buffer_format(call->out, call->out->size == empty_size ? ",\"data\":{}}" : "}");
    return mt_reply_check(call->out, err);
}

mt_code mt_rest_answer(mt_engine *engine, const mt_rest_request *request, mt_buffer *out,
                       mt_err *err)
{
    const char *name = route_name(request->path);
    const mt_rest_handler *handler = find(name);
    if (!handler)
        return mt_refuse_write(name, err);
    mt_arena arena = {.limit = CALL_MEMORY};
    mt_err failure = {0};
    mt_rest_call call = {.engine = engine,
                         .body = {.path = "", .arena = &arena, .failure = &failure},
                         .read_only = request->read_only,
                         .style = {.base64_vectors = true, .int64_as_text = request->int64_as_text},
                         .out = out};
    mt_code rc = parse(request->body, &call.body.json, err);
    if (!rc)
        rc = run(handler, request->database, &call, err);
    mt_result_free(call.result);
    mt_free(call.info);
    json_object_put(call.body.json);
    mt_arena_release(&arena);
    return rc;
}
