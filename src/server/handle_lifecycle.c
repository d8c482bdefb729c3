/* Calls that take a collection through refresh, index and load. */
#include "server/call.h"

enum { INDEX_IN_PROGRESS = 2, INDEX_FINISHED = 3, INDEX_FAILED = 4 };

static mt_code refresh(mt_call *call, mt_err *err)
{
    const Wire__Refresh *request = call->request;
    return mt_refresh_start(call->engine, WIRE_REF(call, request), request->external_source,
                            request->external_spec, &((Wire__RefreshReply *)call->reply)->job_id,
                            err);
}

static Wire__Job *job_to_wire(mt_call *call, const mt_job_info *job)
{
    Wire__Job *out = WIRE_NEW(call, job);
    out->job_id = job->id;
    out->collection_name = (char *)job->collection;
    out->state = (int32_t)job->state;
    out->progress = job->progress;
    out->reason = (char *)job->reason;
    out->external_source = (char *)job->source;
    out->external_spec = (char *)job->spec;
    out->start_time = job->start_ms;
    out->end_time = job->end_ms;
    return out;
}

static mt_code describe_job(mt_call *call, mt_err *err)
{
    const mt_job_info *job;
    MT_TRY(mt_job_describe(call->engine, ((const Wire__JobId *)call->request)->job_id, &job, err));
    call->info = job;
    Wire__JobReply *reply = call->reply;
    reply->job_info = job_to_wire(call, job);
    /* Milvus's job message has no place for these. */
    const mt_pair changes[] = {
        {"segments_kept", mt_arena_format(&call->arena, "%zu", job->changes.kept)},
        {"segments_updated", mt_arena_format(&call->arena, "%zu", job->changes.updated)},
        {"segments_added", mt_arena_format(&call->arena, "%zu", job->changes.added)},
        {"segments_dropped", mt_arena_format(&call->arena, "%zu", job->changes.dropped)},
    };
    if (job->state == MT_JOB_COMPLETED)
        WIRE_SET_PAIRS(call, &call->status, extra_info, ((mt_pairs){changes, MT_COUNT(changes)}));
    return MT_OK;
}

static mt_code list_jobs(mt_call *call, mt_err *err)
{
    const mt_job_list *list;
    MT_TRY(mt_job_list_all(call->engine, WIRE_REF(call, (const Wire__Collection *)call->request),
                           &list, err));
    call->info = list;
    for (size_t i = 0; i < list->count; i++)
        WIRE_ADD(call, (Wire__JobsReply *)call->reply, jobs, job_to_wire(call, &list->items[i]));
    return MT_OK;
}

static mt_code create_index(mt_call *call, mt_err *err)
{
    const Wire__CreateIndexRequest *request = call->request;
    mt_pairs params = WIRE_PAIRS(call, request, extra_params);
    MT_TRY(mt_arena_check(&call->arena, err));
    return mt_index_create(call->engine, WIRE_REF(call, request), request->field_name,
                           request->index_name, params, err);
}

static mt_code drop_index(mt_call *call, mt_err *err)
{
    const Wire__Index *request = call->request;
    return mt_index_drop(call->engine, WIRE_REF(call, request), request->field_name,
                         request->index_name, err);
}

static mt_code find_indexes(mt_call *call, Wire__IndexesReply *reply, mt_err *err)
{
    const Wire__Index *request = call->request;
    const mt_collection_info *info;
    MT_TRY(mt_call_collection(call, WIRE_REF(call, request), &info, err));
    for (size_t i = 0; i < info->index_count; i++) {
        const mt_index_info *index = &info->indexes[i];
        if (!mt_index_matches(index, request->field_name, request->index_name))
            continue;
        Wire__IndexInfo *out = WIRE_NEW(call, index_info);
        out->index_name = (char *)index->name;
        out->index_id = index->id;
        out->field_name = (char *)index->field;
        mt_index_status status;
        MT_TRY(mt_index_describe_status(call->engine, WIRE_REF(call, request), index->name, 0,
                                        &status, err));
        out->total_rows = (int64_t)info->stored_rows;
        out->indexed_rows = (int64_t)MT_MIN(status.indexed_rows, info->stored_rows);
        out->pending_index_rows = out->total_rows - out->indexed_rows;
        out->state = status.building       ? INDEX_IN_PROGRESS
                     : status.failure.code ? INDEX_FAILED
                                           : INDEX_FINISHED;
        out->index_state_fail_reason = mt_arena_string(&call->arena, status.failure.message);
        WIRE_SET_PAIRS(call, out, params, index->params);
        WIRE_ADD(call, reply, index_descriptions, out);
    }
    MT_TRY(mt_arena_check(&call->arena, err));
    return reply->n_index_descriptions
               ? MT_OK
               : mt_fail(err, MT_ENOINDEX, "index not found[collection=%s][indexName=%.255s]",
                         info->name, request->index_name);
}

static mt_code describe_index(mt_call *call, mt_err *err)
{
    return find_indexes(call, call->reply, err);
}

static mt_code find_one_index(mt_call *call, const Wire__IndexInfo **out, mt_err *err)
{
    Wire__IndexesReply found = WIRE__INDEXES_REPLY__INIT;
    MT_TRY(find_indexes(call, &found, err));
    if (found.n_index_descriptions != 1)
        return mt_fail(err, MT_EPARAM, "there are multiple indexes: give the index_name");
    *out = found.index_descriptions[0];
    return MT_OK;
}

static mt_code get_index_state(mt_call *call, mt_err *err)
{
    const Wire__IndexInfo *index;
    MT_TRY(find_one_index(call, &index, err));
    Wire__IndexStateReply *reply = call->reply;
    reply->state = index->state;
    reply->fail_reason = index->index_state_fail_reason;
    return MT_OK;
}

static mt_code get_index_progress(mt_call *call, mt_err *err)
{
    const Wire__IndexInfo *index;
    MT_TRY(find_one_index(call, &index, err));
    Wire__IndexProgressReply *reply = call->reply;
    reply->indexed_rows = index->indexed_rows;
    reply->total_rows = index->total_rows;
    return MT_OK;
}

static mt_code load(mt_call *call, mt_err *err)
{
    mt_ref ref = WIRE_REF(call, (const Wire__Collection *)call->request);
    MT_TRY(mt_route_load(call->engine, ref, call->read_only, err));
    return mt_route_await_load(call->engine, ref, &(int){0}, err);
}

static mt_code release(mt_call *call, mt_err *err)
{
    return mt_collection_release(call->engine,
                                 WIRE_REF(call, (const Wire__Collection *)call->request), err);
}

static mt_code get_load_progress(mt_call *call, mt_err *err)
{
    int progress;
    MT_TRY(mt_route_await_load(call->engine, WIRE_REF(call, (const Wire__Loading *)call->request),
                               &progress, err));
    Wire__LoadProgressReply *reply = call->reply;
    reply->progress = reply->refresh_progress = progress;
    return MT_OK;
}

static mt_code get_load_state(mt_call *call, mt_err *err)
{
    mt_load_status status;
    mt_code rc = mt_collection_load_status(
        call->engine, WIRE_REF(call, (const Wire__Loading *)call->request), 0, &status, err);
    if (!rc)
        ((Wire__LoadStateReply *)call->reply)->state = (int32_t)status.state;
    return rc == MT_ENOCOLLECTION ? MT_OK : rc; /* State 0 is LoadStateNotExist. */
}

const mt_handler mt_lifecycle_handlers[] = {
    {"RefreshExternalCollection", refresh},
    {"GetRefreshExternalCollectionProgress", describe_job},
    {"ListRefreshExternalCollectionJobs", list_jobs},
    {"CreateIndex", create_index},
    {"DropIndex", drop_index},
    {"DescribeIndex", describe_index},
    {"GetIndexState", get_index_state},
    {"GetIndexBuildProgress", get_index_progress},
    {"LoadCollection", load},
    {"ReleaseCollection", release},
    {"GetLoadingProgress", get_load_progress},
    {"GetLoadState", get_load_state},
    {NULL, NULL},
};
