/* Opening and closing an engine, its threads, and its answers. */
#include "engine/engine.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/jobs.h"
#include "engine/leases.h"
#include "engine/loading.h"
#include "refresh/sweep.h"
#include "source/spec.h"

enum {
    HOUR_MS = 3600 * 1000,
    DEFAULT_REFRESH_TIMEOUT_MS = HOUR_MS,
    DEFAULT_JOB_RETENTION_MS = 24 * HOUR_MS,
    DEFAULT_ITERATOR_TIMEOUT_MS = HOUR_MS / 6,
    TIDY_INTERVAL_MS = 500,
};

const char *mt_version_text(void)
{
    return MT_VERSION;
}

mt_answer *mt_answer_new(mt_view *view, size_t size)
{
    mt_answer *answer = calloc(1, sizeof *answer + size);
    if (answer)
        answer->view = view;
    else
        mt_view_release(view);
    return answer;
}

const void *mt_answer_give(mt_answer *answer, mt_code rc)
{
    if (rc)
        mt_free(answer->body);
    return rc ? NULL : answer->body;
}

void mt_free(const void *info)
{
    if (!info)
        return;
    mt_answer *answer = (mt_answer *)((const char *)info - offsetof(mt_answer, body));
    mt_view_release(answer->view);
    mt_arena_release(&answer->arena);
    free(answer);
}

uint64_t mt_timestamp(mt_engine *engine)
{
    uint64_t now = (uint64_t)mt_unix_ms() << MT_TIMESTAMP_COUNTER_BITS;
    pthread_mutex_lock(&engine->lock);
    now = engine->last_timestamp = MT_MAX(now, engine->last_timestamp + 1);
    pthread_mutex_unlock(&engine->lock);
    return now;
}

bool mt_engine_wait(mt_engine *engine, int64_t deadline)
{
    struct timespec until = {deadline / 1000, deadline % 1000 * 1000000};
    return pthread_cond_clockwait(&engine->changed, &engine->lock, CLOCK_MONOTONIC, &until) == 0;
}

typedef struct mt_thread {
    struct mt_thread *next;
    pthread_t id;
    mt_engine *engine;
    void (*run)(mt_engine *, void *);
    void *argument;
    atomic_bool ended;
} mt_thread;

static void *run_thread(void *argument)
{
    mt_thread *thread = argument;
    thread->run(thread->engine, thread->argument);
    thread->ended = true;
    return NULL;
}

mt_code mt_engine_spawn(mt_engine *engine, void (*run)(mt_engine *, void *), void *argument,
                        mt_err *err)
{
    mt_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return mt_out_of_memory(err);
    *thread = (mt_thread){.engine = engine, .run = run, .argument = argument};
    int error = pthread_create(&thread->id, NULL, run_thread, thread);
    if (error) {
        free(thread);
        return mt_fail(err, MT_EMEMORY, "cannot start a thread: %s", strerror(error));
    }
    pthread_mutex_lock(&engine->lock);
    for (mt_thread **link = &engine->threads, *old; (old = *link);) {
        if (!old->ended) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        pthread_join(old->id, NULL);
        free(old);
    }
    thread->next = engine->threads;
    engine->threads = thread;
    pthread_mutex_unlock(&engine->lock);
    return MT_OK;
}

/* An idle server too must let go of the versions that expired iterators hold. */
static void tidy(mt_engine *engine, void *unused)
{
    (void)unused;
    for (bool closing = false; !closing;) {
        mt_leases_expire(engine);
        mt_jobs_expire(engine);
        int64_t next = mt_steady_ms() + TIDY_INTERVAL_MS;
        pthread_mutex_lock(&engine->lock);
        while (!engine->closing && mt_engine_wait(engine, next))
            continue;
        closing = engine->closing;
        pthread_mutex_unlock(&engine->lock);
    }
}

static mt_code open_sources(const mt_options *options, mt_arena *arena, mt_store **out, mt_err *err)
{
    size_t count = options->allow.count + options->allow_roots_of.count;
    const char **allowed = MT_NEW(arena, const char *, count);
    if (!allowed)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < options->allow.count; i++)
        if (mt_source_address(options->allow.items[i], arena, &allowed[i], err))
            return mt_wrap(err, "--allow");

    mt_store *resolver; /* Allows nothing, but follows links. */
    const mt_format *format;
    MT_TRY(mt_spec_format(MT_MIRROR_SPEC, &format, err));
    MT_TRY(mt_local_store_open((mt_names){0}, &resolver, err));
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < options->allow_roots_of.count; i++) {
        const char *address;
        if (!(rc = mt_source_address(options->allow_roots_of.items[i], arena, &address, err)))
            rc = format->root(resolver, address, arena, &allowed[options->allow.count + i], err);
    }
    mt_store_close(resolver);
    return rc ? rc : mt_local_store_open((mt_names){allowed, count}, out, err);
}

static mt_code start(mt_engine *engine, const mt_options *options, mt_err *err)
{
    mt_site *site = &engine->site;
    mt_arena scratch = {0};
    mt_code rc = open_sources(options, &scratch, &site->sources, err);
    mt_arena_release(&scratch);
    MT_TRY(rc);
    MT_TRY(mt_pool_open(options->threads, &site->pool, err));
    MT_TRY(options->data_dir ? mt_folder_store_open(options->data_dir, &site->data, err)
                             : mt_memory_store_open(&site->data, err));
    MT_TRY(mt_catalog_open(options->data_dir, &engine->catalog, err));
    MT_TRY(mt_jobs_recover(engine, err));
    mt_sweep_everything(site->data, engine->catalog);
    MT_TRY(mt_loading_resume(engine, err));
    return mt_engine_spawn(engine, tidy, NULL, err);
}

mt_code mt_open(const mt_options *options, mt_engine **out, mt_err *err)
{
    mt_engine *engine = malloc(sizeof *engine);
    if (!(*out = engine))
        return mt_out_of_memory(err);
    size_t memory = options->memory ? options->memory : mt_memory_available();
    *engine = (mt_engine){
        /* A quarter is left for requests, and for the keys of the next version. */
        .site = {.essential.limit = memory,
                 .resident.limit = memory / 4 * 3,
                 .on_demand = options->on_demand},
        .refresh_timeout_ms =
            options->refresh_timeout_ms ? options->refresh_timeout_ms : DEFAULT_REFRESH_TIMEOUT_MS,
        .job_retention_ms =
            options->job_retention_ms ? options->job_retention_ms : DEFAULT_JOB_RETENTION_MS,
        .iterator_timeout_ms = options->iterator_timeout_ms ? options->iterator_timeout_ms
                                                            : DEFAULT_ITERATOR_TIMEOUT_MS,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    mt_code rc = start(engine, options, err);
    if (rc) {
        mt_close(engine);
        *out = NULL;
    }
    return rc;
}

void mt_cancel(mt_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->closing = true;
    for (mt_slot *slot = engine->slots; slot; slot = slot->next)
        mt_slot_cancel(engine, slot);
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
}

void mt_close(mt_engine *engine)
{
    if (!engine)
        return;
    mt_cancel(engine);
    for (mt_thread *thread; (thread = engine->threads); free(thread)) {
        engine->threads = thread->next;
        pthread_join(thread->id, NULL);
    }
    mt_leases_end(engine, 0);
    mt_jobs_free(engine);
    for (mt_slot *slot; (slot = engine->slots); free(slot)) {
        engine->slots = slot->next;
        mt_version_release(slot->version);
    }
    mt_catalog_close(engine->catalog);
    mt_pool_close(engine->site.pool);
    mt_store_close(engine->site.data);
    mt_store_close(engine->site.sources);
    free(engine);
}
