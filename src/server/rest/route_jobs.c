/* Routes that start refreshes and follow them. */
#include "base/text.h"
#include "server/rest/routes.h"

static mt_code refresh(mt_rest_call *call, mt_err *err)
{
    const char *source = mt_body_text(call->body, "externalSource"),
               *spec = mt_body_text(call->body, "externalSpec");
    int64_t id;
    MT_TRY(mt_body_check(call->body, err));
    MT_TRY(mt_refresh_start(call->engine, call->ref, source, spec, &id, err));
    mt_reply_open(call->out, "data", '{');
    mt_reply_integer(call->out, "jobId", id);
    mt_reply_close(call->out, '}');
    return MT_OK;
}

static void add_job(mt_buffer *out, const char *key, const mt_job_info *job)
{
    static const char *const states[] = {
        [MT_JOB_PENDING] = "RefreshPending",
        [MT_JOB_IN_PROGRESS] = "RefreshInProgress",
        [MT_JOB_COMPLETED] = "RefreshCompleted",
        [MT_JOB_FAILED] = "RefreshFailed",
    };
    mt_reply_open(out, key, '{');
    mt_reply_integer(out, "jobId", job->id);
    mt_reply_text(out, "collectionName", job->collection);
    mt_reply_text(out, "state", states[job->state]);
    mt_reply_integer(out, "progress", job->progress);
    mt_reply_text(out, "externalSource", job->source);
    mt_reply_text(out, "externalSpec", job->spec);
    mt_reply_integer(out, "startTime", job->start_ms);
    mt_reply_integer(out, "endTime", job->end_ms);
    if (!mt_is_blank(job->reason))
        mt_reply_text(out, "reason", job->reason);
    mt_reply_close(out, '}');
}

static mt_code describe(mt_rest_call *call, mt_err *err)
{
    int64_t id = mt_body_integer(call->body, "jobId", INT64_MIN, 0);
    const mt_job_info *job;
    MT_TRY(mt_body_check(call->body, err));
    MT_TRY(mt_job_describe(call->engine, id, &job, err));
    call->info = job;
    add_job(call->out, "data", job);
    return MT_OK;
}

static mt_code list(mt_rest_call *call, mt_err *err)
{
    const mt_job_list *jobs;
    MT_TRY(mt_job_list_all(call->engine, call->ref, &jobs, err));
    call->info = jobs;
    mt_reply_open(call->out, "data", '{');
    mt_reply_open(call->out, "records", '[');
    for (size_t i = 0; i < jobs->count; i++)
        add_job(call->out, NULL, &jobs->items[i]);
    mt_reply_close(call->out, ']');
    mt_reply_close(call->out, '}');
    return MT_OK;
}

const mt_rest_handler mt_job_routes[] = {
    {"jobs/external_collection/refresh", MT_ROUTE_CHANGE, refresh, "collectionName",
     "externalSource externalSpec"},
    {"jobs/external_collection/describe", MT_ROUTE_DESCRIBE, describe, "jobId", "collectionName"},
    {"jobs/external_collection/list", MT_ROUTE_DESCRIBE, list, "", "collectionName"},
    {0},
};
