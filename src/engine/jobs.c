#include "engine/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/loading.h"
#include "refresh/refresh.h"
#include "refresh/sweep.h"
#include "source/spec.h"

struct mt_job {
    mt_job *next;
    mt_job_info info; /* Written under the engine's lock, by the job's thread alone. */
    mt_arena arena;
    mt_progress progress;
    mt_err failure;
    /* Until it ends. */
    mt_handle handle;
    const char *spec;
};

static mt_job_info copy_info(mt_arena *arena, const mt_job_info *info)
{
    mt_job_info copy = *info;
    copy.collection = mt_arena_string(arena, info->collection);
    copy.source = mt_arena_string(arena, info->source);
    copy.spec = mt_arena_string(arena, info->spec);
    copy.reason = mt_arena_string(arena, info->reason);
    return copy;
}

static void free_job(mt_job *job)
{
    if (job)
        mt_arena_release(&job->arena);
    free(job);
}

/* NULL when memory runs out. */
static mt_job *new_job(const mt_job_info *info, const char *spec)
{
    mt_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->info = copy_info(&job->arena, info);
    job->spec = mt_arena_string(&job->arena, spec);
    if (!job->arena.failed)
        return job;
    free_job(job);
    return NULL;
}

static mt_job_info as_failed(mt_job_info info, int progress, const char *reason)
{
    info.state = MT_JOB_FAILED;
    info.progress = progress;
    info.reason = reason;
    info.end_ms = mt_unix_ms();
    return info;
}

/* If this fails too, the next start finds the job interrupted. */
static void try_to_save(mt_engine *engine, const mt_job_info *info)
{
    mt_err err;
    mt_txn *txn = mt_txn_begin(engine->catalog);
    mt_txn_save_job(txn, info);
    if (mt_txn_end(txn, MT_OK, &err))
        mt_log(MT_LOG_WARNING, "refresh %" PRId64 " is not recorded: %s", info->id, err.message);
}

/* A loaded collection's next version is loaded before the commit, so that a source that cannot
 * be read fails the job and leaves the old version serving. */
static mt_code refresh_and_publish(mt_engine *engine, mt_job *job, mt_job_info *ended,
                                   mt_version **unused, mt_err *err)
{
    mt_handle *handle = &job->handle;
    MT_TRY(mt_handle_renew(engine, handle, err));
    mt_refresh refresh = {&engine->site, engine->catalog, &job->progress,
                          mt_loading_in_use(engine, handle), .collection = *handle->record};
    refresh.collection.info.source = job->info.source;
    refresh.collection.info.spec = job->info.spec;
    refresh.collection.spec = job->spec;

    mt_code rc = mt_refresh_prepare(&refresh, err);
    if (!rc && refresh.load_follows)
        rc = mt_loading_prepare(engine, handle->slot, &refresh.collection, &refresh.plan.contents,
                                &job->progress, unused, err);
    if (!rc) {
        ended->state = MT_JOB_COMPLETED;
        ended->progress = 100;
        ended->end_ms = mt_unix_ms();
        ended->changes = refresh.plan.changes;
        mt_txn *txn = mt_txn_begin(engine->catalog);
        if (job->info.id)
            mt_txn_save_job(txn, ended);
        rc = mt_txn_end(txn, mt_refresh_publish(&refresh, txn, mt_timestamp(engine), err), err);
    }
    if (!rc && *unused)
        *unused = mt_loading_install(engine, handle->slot, *unused);
    mt_arena_release(&refresh.arena);
    return rc;
}

static void log_outcome(const mt_job_info *job)
{
    const mt_segment_changes *changes = &job->changes;
    if (job->state == MT_JOB_FAILED)
        mt_log(MT_LOG_WARNING, "refresh %" PRId64 " of %s failed: %s", job->id, job->collection,
               job->reason);
    else
        mt_log(MT_LOG_INFO,
               "refresh %" PRId64 " of %s completed in %" PRId64
               " ms: %zu segments kept, %zu updated, %zu added, %zu dropped",
               job->id, job->collection, job->end_ms - job->start_ms, changes->kept,
               changes->updated, changes->added, changes->dropped);
}

static void run_job(mt_engine *engine, void *argument)
{
    mt_job *job = argument;
    mt_slot *slot = job->handle.slot;
    pthread_mutex_lock(&slot->work);
    pthread_mutex_lock(&engine->lock);
    job->info.state = MT_JOB_IN_PROGRESS;
    pthread_mutex_unlock(&engine->lock);

    mt_job_info ended = job->info;
    mt_version *unused = NULL;
    if (refresh_and_publish(engine, job, &ended, &unused, &job->failure)) {
        ended = as_failed(job->info, job->progress.percent, job->failure.message);
        try_to_save(engine, &ended);
    }
    mt_sweep_collection(engine->site.data, engine->catalog, slot->collection_id);
    log_outcome(&ended);

    /* Once its end shows, the job may expire at any time. */
    mt_handle handle = job->handle;
    bool rows_replaced = ended.changes.added && ended.changes.dropped;
    pthread_mutex_lock(&engine->lock);
    job->info = ended;
    slot->job_progress = NULL;
    pthread_mutex_unlock(&engine->lock);
    mt_version_release(unused);
    if (rows_replaced)
        mt_loading_top_up(engine, slot);
    pthread_mutex_unlock(&slot->work);
    mt_handle_close(engine, &handle);
}

mt_code mt_jobs_refresh_now(mt_engine *engine, const mt_handle *handle, mt_err *err)
{
    const mt_collection_record *record = handle->record;
    mt_job *job = new_job(&(mt_job_info){.source = record->info.source, .spec = record->info.spec},
                          record->spec);
    if (!job)
        return mt_out_of_memory(err);
    job->handle = mt_handle_share(engine, handle);
    mt_job_info ended = job->info;
    mt_version *unused = NULL;
    pthread_mutex_lock(&handle->slot->work);
    mt_code rc = refresh_and_publish(engine, job, &ended, &unused, err);
    pthread_mutex_unlock(&handle->slot->work);
    mt_version_release(unused);
    mt_handle_close(engine, &job->handle);
    free_job(job);
    return rc;
}

static mt_code describe_job(const mt_collection_record *record, const char *source,
                            const char *spec, mt_arena *arena, mt_job **out, mt_err *err)
{
    mt_job_info info = {.collection_id = record->info.id,
                        .database_id = record->database_id,
                        .collection = record->info.name,
                        .source = record->info.source,
                        .spec = record->info.spec,
                        .start_ms = mt_unix_ms()};
    if (mt_is_blank(source) && mt_is_blank(spec))
        spec = record->spec;
    else
        MT_TRY(mt_source_check(source, spec, arena, &info.source, &info.spec, err));
    return (*out = new_job(&info, spec)) ? MT_OK : mt_out_of_memory(err);
}

static mt_code claim(mt_engine *engine, const mt_handle *handle, mt_job *job, mt_err *err)
{
    pthread_mutex_lock(&engine->lock);
    bool free_to_run = !handle->slot->job_progress;
    if (free_to_run)
        handle->slot->job_progress = &job->progress;
    job->progress.cancelled = engine->closing;
    pthread_mutex_unlock(&engine->lock);
    return free_to_run ? MT_OK
                       : mt_fail(err, MT_EJOBRUNNING,
                                 "task duplicates: a refresh of collection %s is already running",
                                 handle->record->info.name);
}

/* Takes over the job. */
static mt_code launch(mt_engine *engine, const mt_handle *handle, mt_job *job, int64_t *job_id,
                      mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    *job_id = job->info.id = mt_txn_take_ids(txn, 1);
    mt_txn_save_job(txn, &job->info);
    mt_code rc = mt_txn_end(txn, MT_OK, err);
    job->progress.deadline = mt_steady_ms() + engine->refresh_timeout_ms;
    job->handle = mt_handle_share(engine, handle);
    if (!rc)
        rc = mt_engine_spawn(engine, run_job, job, err);

    pthread_mutex_lock(&engine->lock);
    if (rc) {
        handle->slot->job_progress = NULL;
    } else {
        mt_job **link = &engine->jobs;
        while (*link && (*link)->info.id > *job_id)
            link = &(*link)->next;
        job->next = *link;
        *link = job;
    }
    pthread_mutex_unlock(&engine->lock);
    if (rc) {
        mt_handle_close(engine, &job->handle);
        free_job(job);
    }
    return rc;
}

mt_code mt_refresh_start(mt_engine *engine, mt_ref ref, const char *source, const char *spec,
                         int64_t *job_id, mt_err *err)
{
    mt_handle handle;
    mt_arena scratch = {0};
    mt_job *job = NULL;
    mt_code rc;
    if ((rc = mt_handle_open(engine, ref, &handle, err)) ||
        (rc = describe_job(handle.record, source, spec, &scratch, &job, err)) ||
        (rc = claim(engine, &handle, job, err)))
        free_job(job);
    else
        rc = launch(engine, &handle, job, job_id, err);
    mt_arena_release(&scratch);
    mt_handle_close(engine, &handle);
    return rc;
}

/* With the lock held. */
static mt_job_info report(const mt_job *job, mt_arena *arena)
{
    mt_job_info info = copy_info(arena, &job->info);
    if (info.state == MT_JOB_IN_PROGRESS)
        info.progress = job->progress.percent;
    return info;
}

mt_code mt_job_describe(mt_engine *engine, int64_t job_id, const mt_job_info **out, mt_err *err)
{
    mt_answer *answer = mt_answer_new(NULL, sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    mt_job_info *info = (mt_job_info *)mt_answer_body(answer);
    pthread_mutex_lock(&engine->lock);
    const mt_job *job = engine->jobs;
    while (job && job->info.id != job_id)
        job = job->next;
    if (job)
        *info = report(job, &answer->arena);
    pthread_mutex_unlock(&engine->lock);
    mt_code rc =
        job ? mt_arena_check(&answer->arena, err)
            : mt_fail(err, MT_EPARAM,
                      "refresh job %" PRId64 " not found; it never was, or its record has expired",
                      job_id);
    *out = mt_answer_give(answer, rc);
    return rc;
}

mt_code mt_job_list_all(mt_engine *engine, mt_ref ref, const mt_job_list **out, mt_err *err)
{
    mt_answer *answer = mt_answer_new(mt_catalog_view(engine->catalog), sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    mt_job_list *list = (mt_job_list *)mt_answer_body(answer);
    const mt_database_info *database;
    const mt_collection_record *collection = NULL;
    mt_code rc = mt_view_database(answer->view, ref.database, &database, err);
    if (!rc && !mt_is_blank(ref.name))
        rc = mt_view_collection(answer->view, ref.database, ref.name, &collection, err);

    pthread_mutex_lock(&engine->lock);
    for (const mt_job *job = engine->jobs; !rc && job; job = job->next) {
        if (collection ? job->info.collection_id != collection->info.id
                       : job->info.database_id != database->id)
            continue;
        mt_job_info *items =
            mt_arena_grow(&answer->arena, (void *)list->items, list->count, sizeof *items);
        if ((list->items = items))
            items[list->count++] = report(job, &answer->arena);
        rc = mt_arena_check(&answer->arena, err);
    }
    pthread_mutex_unlock(&engine->lock);
    *out = mt_answer_give(answer, rc);
    return rc;
}

mt_code mt_jobs_recover(mt_engine *engine, mt_err *err)
{
    mt_arena scratch = {0};
    mt_job_list stored;
    mt_code rc = mt_catalog_jobs(engine->catalog, &scratch, &stored, err);
    mt_job **end = &engine->jobs;
    for (size_t i = 0; !rc && i < stored.count; i++) {
        mt_job_info info = stored.items[i];
        if (info.state != MT_JOB_COMPLETED && info.state != MT_JOB_FAILED) {
            info = as_failed(
                info, 0,
                "interrupted: the server stopped before the job ended, and nothing was changed");
            try_to_save(engine, &info);
        }
        if ((*end = new_job(&info, NULL)))
            end = &(*end)->next;
        else
            rc = mt_out_of_memory(err);
    }
    mt_arena_release(&scratch);
    return rc;
}

static bool forget_ended_before(mt_engine *engine, int64_t unix_ms)
{
    bool any = false;
    pthread_mutex_lock(&engine->lock);
    for (mt_job **link = &engine->jobs, *job; (job = *link);) {
        if (job->info.end_ms == 0 || job->info.end_ms >= unix_ms) {
            link = &job->next;
            continue;
        }
        *link = job->next;
        free_job(job);
        any = true;
    }
    pthread_mutex_unlock(&engine->lock);
    return any;
}

void mt_jobs_expire(mt_engine *engine)
{
    int64_t cutoff = mt_unix_ms() - engine->job_retention_ms;
    if (!forget_ended_before(engine, cutoff))
        return;
    mt_err ignored; /* The next start would forget them again. */
    mt_txn *txn = mt_txn_begin(engine->catalog);
    mt_txn_drop_jobs_ended_before(txn, cutoff);
    mt_txn_end(txn, MT_OK, &ignored);
}

void mt_jobs_free(mt_engine *engine)
{
    forget_ended_before(engine, INT64_MAX);
}
