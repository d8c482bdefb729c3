#include "engine/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

static mt_job_info copy_info(mt_arena *arena, const mt_job_info *info)
{
    mt_job_info copy = *info;
    copy.collection = mt_arena_string(arena, info->collection);
    copy.source = mt_arena_string(arena, info->source);
    copy.spec = mt_arena_string(arena, info->spec);
    copy.reason = mt_arena_string(arena, info->reason);
    return copy;
}

void mt_job_free(mt_job *job)
{
    if (job)
        mt_arena_release(&job->arena);
    free(job);
}

mt_job *mt_job_new(const mt_job_info *info, const char *spec)
{
    mt_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->info = copy_info(&job->arena, info);
    job->spec = mt_arena_string(&job->arena, spec);
    if (!job->arena.failed)
        return job;
    mt_job_free(job);
    return NULL;
}

mt_job_info mt_job_as_failed(mt_job_info info, int progress, const char *reason)
{
    info.state = MT_JOB_FAILED;
    info.progress = progress;
    info.reason = reason;
    info.end_ms = mt_unix_ms();
    return info;
}

void mt_job_try_to_save(mt_engine *engine, const mt_job_info *info)
{
    mt_err err;
    mt_txn *txn = mt_txn_begin(engine->catalog);
    mt_txn_save_job(txn, info);
    if (mt_txn_end(txn, MT_OK, &err))
        mt_log(MT_LOG_WARNING, "refresh %" PRId64 " is not recorded: %s", info->id, err.message);
}

void mt_job_enlist(mt_engine *engine, mt_job *job)
{
    mt_job **link = &engine->jobs;
    while (*link && (*link)->info.id > job->info.id)
        link = &(*link)->next;
    job->next = *link;
    *link = job;
}

void mt_job_end(mt_job *job, const mt_job_info *ended)
{
    if (job->info.end_ms == 0) {
        job->info = *ended;
        job->handle.slot->refreshing = false;
    }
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
        /* A collection takes its jobs along to another database. */
        const mt_collection_record *owner = mt_view_by_id(answer->view, job->info.collection_id);
        if (collection ? owner != collection
                       : (owner ? owner->database_id : job->info.database_id) != database->id)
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
            info = mt_job_as_failed(
                info, 0,
                "interrupted: the server stopped before the job ended, and nothing was changed");
            mt_job_try_to_save(engine, &info);
        }
        if ((*end = mt_job_new(&info, NULL)))
            end = &(*end)->next;
        else
            rc = mt_out_of_memory(err);
    }
    mt_arena_release(&scratch);
    return rc;
}

static mt_job *find_ended_before(mt_engine *engine, int64_t unix_ms)
{
    pthread_mutex_lock(&engine->lock);
    mt_job *job = engine->jobs;
    while (job && (job->running || job->info.end_ms >= unix_ms))
        job = job->next;
    pthread_mutex_unlock(&engine->lock);
    return job;
}

static void forget(mt_engine *engine, mt_job *job)
{
    pthread_mutex_lock(&engine->lock);
    mt_job **link = &engine->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    pthread_mutex_unlock(&engine->lock);
    mt_job_free(job);
}

/* A job notices its deadline by itself, unless it is stuck in a read. */
static void fail_overdue(mt_engine *engine)
{
    int64_t now = mt_steady_ms();
    pthread_mutex_lock(&engine->lock);
    for (mt_job *job = engine->jobs; job; job = job->next) {
        if (job->running && !job->publishing && now >= job->progress.deadline) {
            mt_job_info failed = mt_job_as_failed(job->info, job->progress.percent, MT_TIMED_OUT);
            mt_job_end(job, &failed);
        }
    }
    pthread_mutex_unlock(&engine->lock);
}

/* The catalog forgets first, so that no restart brings back a job that was seen to be gone. */
void mt_jobs_expire(mt_engine *engine)
{
    fail_overdue(engine);
    int64_t cutoff = mt_unix_ms() - engine->job_retention_ms;
    for (mt_job *job; (job = find_ended_before(engine, cutoff)); forget(engine, job)) {
        mt_txn *txn = mt_txn_begin(engine->catalog);
        mt_txn_drop_job(txn, job->info.id);
        if (mt_txn_end(txn, MT_OK, &(mt_err){0}))
            return; /* The next round tries again. */
    }
}

void mt_jobs_free(mt_engine *engine)
{
    while (engine->jobs)
        forget(engine, engine->jobs);
}
