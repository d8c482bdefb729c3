#include "engine/loading.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "engine/indexing.h"
#include "engine/leases.h"

/* Reads wait for a load, but not for ever, nor so many that no thread is left for other calls. */
enum { LOAD_WAIT_MS = 30 * 1000, MAX_LOAD_WAITERS = 16 };

bool mt_loading_is_wanted(mt_engine *engine, const mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    bool wanted = slot->wanted;
    pthread_mutex_unlock(&engine->lock);
    return wanted;
}

bool mt_loading_in_use(mt_engine *engine, const mt_handle *handle)
{
    pthread_mutex_lock(&engine->lock);
    bool in_use = handle->slot->version || (handle->slot->wanted && handle->record->loaded);
    pthread_mutex_unlock(&engine->lock);
    return in_use;
}

static mt_version *current_version(mt_engine *engine, const mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    mt_version *version = mt_version_share(slot->version);
    pthread_mutex_unlock(&engine->lock);
    return version;
}

mt_code mt_loading_prepare(mt_engine *engine, mt_slot *slot, const mt_collection_record *record,
                           const mt_contents *contents, mt_progress *progress, mt_version **out,
                           mt_err *err)
{
    mt_version *previous = current_version(engine, slot);
    mt_code rc = mt_version_load(&engine->site, record, contents, previous, progress, out, err);

    if (!rc && (rc = mt_version_warm(*out, previous, progress, err))) {
        mt_version_release(*out);
        *out = NULL;
    }
    mt_version_release(previous);
    if (!rc)
        (*out)->session = mt_timestamp(engine);
    return rc;
}

mt_version *mt_loading_install(mt_engine *engine, mt_slot *slot, mt_version *version)
{
    pthread_mutex_lock(&engine->lock);
    if (slot->wanted || slot->version) {
        mt_version *old = slot->version;
        slot->version = version;
        slot->indexing.outdated = true;
        slot->load_failure.code = MT_OK;
        version = old;
    }
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    mt_indexing_restart(engine, slot);
    return version;
}

static void show_progress(mt_engine *engine, mt_slot *slot, mt_progress *progress)
{
    pthread_mutex_lock(&engine->lock);
    if ((slot->load_progress = progress))
        progress->cancelled = engine->closing || slot->dropped;
    pthread_mutex_unlock(&engine->lock);
}

static void top_up(mt_engine *engine, mt_slot *slot)
{
    mt_version *version = current_version(engine, slot);
    mt_progress progress = {0};
    mt_err err;
    show_progress(engine, slot, &progress);
    if (version && mt_version_warm(version, NULL, &progress, &err) && err.code != MT_ECANCELLED) {
        mt_log(MT_LOG_WARNING, "%s: %s", version->schema.name, err.message);
        engine->site.wants_memory = true;
    }
    show_progress(engine, slot, NULL);
    mt_version_release(version);
    mt_indexing_resume(engine, slot);
}

void mt_loading_top_up(mt_engine *engine)
{
    mt_site *site = &engine->site;
    if (!atomic_exchange(&site->freed_memory, false) ||
        !atomic_exchange(&site->wants_memory, false))
        return;
    mt_view *view = mt_catalog_view(engine->catalog);
    for (size_t d = 0; d < view->databases.count; d++) {
        const mt_database_info *database = &view->databases.items[d];
        for (size_t c = 0; c < database->collection_count; c++) {
            mt_handle handle;
            if (mt_handle_open(engine, (mt_ref){database->name, database->collections[c]->name},
                               &handle, &(mt_err){0}) ||
                pthread_mutex_trylock(&handle.slot->work)) {
                site->freed_memory = site->wants_memory = true; /* For the next round. */
            } else {
                top_up(engine, handle.slot);
                pthread_mutex_unlock(&handle.slot->work);
            }
            mt_handle_close(engine, &handle);
        }
    }
    mt_view_release(view);
}

/* Stores whether the collection should load at start-up. The wish is read inside the transaction,
 * so that a load and a release that race leave the later one's. */
static mt_code remember(mt_engine *engine, const mt_handle *handle, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    const mt_collection_record *stored;
    mt_code rc = mt_handle_in(handle, txn, &stored, err);
    bool loaded = mt_loading_is_wanted(engine, handle->slot);
    if (!rc && stored->loaded != loaded) {
        mt_collection_record record = *stored;
        record.loaded = loaded;
        mt_txn_save_collection(txn, &record);
    }
    return mt_txn_end(txn, rc, err);
}

static mt_code load_stored(mt_engine *engine, mt_handle *handle, mt_progress *progress, mt_err *err)
{
    mt_arena arena = {0};
    mt_contents contents;
    mt_version *version = NULL;
    mt_code rc;
    if (!(rc = mt_handle_renew(engine, handle, err)) &&
        !(rc = mt_catalog_contents(engine->catalog, handle->record->info.id, &arena, &contents,
                                   err)) &&
        !(rc = mt_loading_prepare(engine, handle->slot, handle->record, &contents, progress,
                                  &version, err)) &&
        !(rc = remember(engine, handle, err)))
        version = mt_loading_install(engine, handle->slot, version);
    mt_version_release(version);
    mt_arena_release(&arena);
    return rc;
}

/* Loads the collection if it is wanted and has no version. */
static mt_code ensure_loaded(mt_engine *engine, mt_handle *handle, mt_err *err)
{
    mt_slot *slot = handle->slot;
    mt_progress progress = {0};
    pthread_mutex_lock(&slot->work);
    show_progress(engine, slot, &progress);
    pthread_mutex_lock(&engine->lock);
    bool needed = slot->wanted && !slot->version;
    pthread_mutex_unlock(&engine->lock);

    mt_code rc =
        needed ? load_stored(engine, handle, &progress, err) : remember(engine, handle, err);
    if (rc)
        mt_err_prefix(err, "loading collection %s", handle->record->info.name);

    pthread_mutex_lock(&engine->lock);
    slot->load_progress = NULL;
    if (rc) {
        slot->load_failure = *err;
        slot->wanted &= handle->record->loaded; /* A first load that fails changes nothing. */
    }
    pthread_mutex_unlock(&engine->lock);
    pthread_mutex_unlock(&slot->work);
    return rc;
}

static void count_loader(mt_engine *engine, mt_slot *slot, int change)
{
    pthread_mutex_lock(&engine->lock);
    slot->loaders += (size_t)change;
    if (change > 0)
        slot->load_failure.code = MT_OK;
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
}

static void load_in_background(mt_engine *engine, void *handle)
{
    mt_err err;
    if (ensure_loaded(engine, handle, &err) && err.code != MT_ECANCELLED)
        mt_log(MT_LOG_WARNING, "%s", err.message);
    count_loader(engine, ((mt_handle *)handle)->slot, -1);
    mt_handle_close(engine, handle);
    free(handle);
}

static mt_code check_indexed(const mt_collection_info *info, mt_err *err)
{
    for (size_t f = 0; !info->mirror && f < info->schema.field_count; f++) {
        const mt_field *field = &info->schema.fields[f];
        if (mt_type_is_vector(field->type) && !mt_index_on_field(info, field->name))
            return mt_fail(err, MT_ENOINDEX,
                           "index not found: the vector field %s of collection %s needs an index "
                           "before it can be loaded",
                           field->name, info->name);
    }
    return MT_OK;
}

static mt_code spawn_loader(mt_engine *engine, const mt_handle *handle, mt_err *err)
{
    mt_handle *shared = malloc(sizeof *shared);
    if (!shared)
        return mt_out_of_memory(err);
    *shared = mt_handle_share(engine, handle);
    count_loader(engine, handle->slot, 1);
    mt_code rc = mt_engine_spawn(engine, load_in_background, shared, err);
    if (rc) {
        count_loader(engine, handle->slot, -1);
        mt_handle_close(engine, shared);
        free(shared);
    }
    return rc;
}

mt_code mt_loading_acquire(mt_engine *engine, mt_handle *handle, mt_version **out, mt_err *err)
{
    mt_slot *slot = handle->slot;
    pthread_mutex_lock(&engine->lock);
    *out = mt_version_share(slot->version);
    bool retry = slot->wanted && !slot->loaders; /* The source may be back. */
    pthread_mutex_unlock(&engine->lock);
    if (*out)
        return MT_OK;
    if (retry)
        MT_TRY(spawn_loader(engine, handle, err));

    int64_t deadline = mt_steady_ms() + LOAD_WAIT_MS;
    pthread_mutex_lock(&engine->lock);
    bool waited = slot->wanted, may_wait = ++engine->load_waiters <= MAX_LOAD_WAITERS;
    while (may_wait && !slot->version && slot->wanted && slot->loaders &&
           mt_steady_ms() < deadline &&
           !mt_wait_interruptibly(&engine->changed, &engine->lock, err))
        continue;
    engine->load_waiters--;
    *out = mt_version_share(slot->version);
    mt_err failure = slot->load_failure;
    bool loading = slot->wanted && slot->loaders;
    pthread_mutex_unlock(&engine->lock);
    if (*out)
        return MT_OK;
    if (waited && failure.code)
        return (*err = failure).code;
    return mt_fail(err, MT_ENOTLOADED, "collection not loaded[collection=%s]%s",
                   handle->record->info.name, loading ? ": it is still loading" : "");
}

static void set_wanted(mt_engine *engine, mt_slot *slot, bool wanted)
{
    pthread_mutex_lock(&engine->lock);
    slot->wanted = wanted && !slot->dropped;
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
}

/* The wish is made inside a transaction, so that no index is dropped between it and the check. */
static mt_code start_loading(mt_engine *engine, const mt_handle *handle, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    const mt_collection_record *stored;
    mt_code rc = mt_handle_in(handle, txn, &stored, err);
    bool remembered = !rc && stored->loaded;
    if (!rc && (remembered || !(rc = check_indexed(&stored->info, err))))
        set_wanted(engine, handle->slot, true);
    if ((rc = mt_txn_end(txn, rc, err)) && !remembered) {
        set_wanted(engine, handle->slot, false);
        return rc;
    }
    mt_version *version = current_version(engine, handle->slot);
    bool done = version && remembered;
    mt_version_release(version);
    return done ? MT_OK : spawn_loader(engine, handle, err);
}

mt_code mt_collection_load(mt_engine *engine, mt_ref ref, mt_err *err)
{
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, ref, &handle, err);
    if (!rc)
        rc = start_loading(engine, &handle, err);
    mt_handle_close(engine, &handle);
    return rc;
}

mt_code mt_loading_resume(mt_engine *engine, mt_err *err)
{
    mt_view *view = mt_catalog_view(engine->catalog);
    mt_code rc = MT_OK;
    for (size_t d = 0; d < view->databases.count; d++) {
        const mt_database_info *database = &view->databases.items[d];
        for (size_t c = 0; !rc && c < database->collection_count; c++)
            if (((const mt_collection_record *)database->collections[c])->loaded)
                rc = mt_collection_load(
                    engine, (mt_ref){database->name, database->collections[c]->name}, err);
    }
    mt_view_release(view);
    return rc;
}

mt_code mt_collection_load_status(mt_engine *engine, mt_ref ref, int64_t wait_ms,
                                  mt_load_status *out, mt_err *err)
{
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, ref, &handle, err);
    if (!rc) {
        const mt_slot *slot = handle.slot;
        int64_t deadline = mt_steady_ms() + wait_ms;
        pthread_mutex_lock(&engine->lock);
        while (!slot->version && slot->loaders && mt_engine_wait(engine, deadline))
            continue;
        bool loading = slot->wanted && (slot->loaders || slot->load_progress);
        out->state = slot->version ? MT_LOADED : loading ? MT_LOADING : MT_NOT_LOADED;
        out->progress = slot->version         ? 100
                        : slot->load_progress ? slot->load_progress->percent
                                              : 0;
        out->failure = slot->load_failure;
        pthread_mutex_unlock(&engine->lock);
    }
    mt_handle_close(engine, &handle);
    return rc;
}

static mt_code release(mt_engine *engine, const mt_handle *handle, mt_err *err)
{
    mt_slot *slot = handle->slot;
    bool was_wanted = mt_loading_is_wanted(engine, slot);
    set_wanted(engine, slot, false);
    if (remember(engine, handle, err)) {
        set_wanted(engine, slot, was_wanted);
        return mt_failure_code(err);
    }
    pthread_mutex_lock(&engine->lock);
    mt_version *version = slot->wanted ? NULL : slot->version;
    if (version)
        slot->version = NULL;
    slot->load_failure.code = MT_OK;
    pthread_mutex_unlock(&engine->lock);
    mt_indexing_restart(engine, slot);
    mt_version_release(version);
    mt_leases_end(engine, slot->collection_id);
    return MT_OK;
}

mt_code mt_collection_release(mt_engine *engine, mt_ref ref, mt_err *err)
{
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, ref, &handle, err);
    if (!rc)
        rc = release(engine, &handle, err);
    mt_handle_close(engine, &handle);
    return rc;
}
