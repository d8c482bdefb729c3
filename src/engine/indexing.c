#include "engine/indexing.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "query/indexes.h"

static void note_failure(mt_engine *engine, mt_slot *slot, int64_t index_id, const mt_err *err)
{
    pthread_mutex_lock(&engine->lock);
    slot->indexing.failed_index = index_id;
    slot->indexing.failure = *err;
    pthread_mutex_unlock(&engine->lock);
}

static void begin_index(mt_engine *engine, mt_slot *slot, int64_t index_id)
{
    pthread_mutex_lock(&engine->lock);
    slot->indexing.current_index = index_id;
    slot->indexing.progress->percent = slot->indexing.progress->phase_start =
        slot->indexing.progress->phase_end = 0;
    pthread_mutex_unlock(&engine->lock);
}

static void build_all(mt_engine *engine, mt_slot *slot, mt_version *version, bool prunes,
                      mt_progress *progress)
{
    mt_view *view = mt_catalog_view(engine->catalog);
    const mt_collection_record *record = mt_view_by_id(view, slot->collection_id);
    if (record && prunes)
        mt_version_retain_indexes(version, &record->info);
    for (size_t i = 0; record && !progress->cancelled && i < record->info.index_count; i++) {
        const mt_index_info *index = &record->info.indexes[i];
        begin_index(engine, slot, index->id);
        mt_err err;
        if (mt_version_build_index(version, index, progress, &err) && err.code != MT_ECANCELLED) {
            mt_log(MT_LOG_WARNING, "%s: index %s: %s", record->info.name, index->name, err.message);
            note_failure(engine, slot, index->id, &err);
        }
    }
    mt_view_release(view);
}

static void run(mt_engine *engine, void *argument)
{
    mt_slot *slot = argument;
    pthread_mutex_lock(&engine->lock);
    while (slot->indexing.outdated && slot->version && !engine->closing) {
        mt_progress progress = {0};
        mt_version *version = mt_version_share(slot->version);
        bool prunes = slot->indexing.prunes;
        slot->indexing = (mt_indexing){.running = true, .progress = &progress};
        pthread_mutex_unlock(&engine->lock);
        build_all(engine, slot, version, prunes, &progress);
        mt_version_release(version);
        pthread_mutex_lock(&engine->lock);
        slot->indexing.progress = NULL;
    }
    slot->indexing.running = false;
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    mt_slot_release(engine, slot);
}

void mt_indexing_restart(mt_engine *engine, mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    slot->indexing.outdated = slot->indexing.prunes = true;
    if (slot->indexing.progress)
        slot->indexing.progress->cancelled = true;
    pthread_mutex_unlock(&engine->lock);
    mt_indexing_resume(engine, slot);
}

void mt_indexing_resume(mt_engine *engine, mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    slot->indexing.outdated = true;
    bool starts = !slot->indexing.running && slot->version && !engine->site.on_demand;
    slot->indexing.running |= starts;
    slot->references += starts;
    pthread_mutex_unlock(&engine->lock);
    mt_err err;
    if (!starts || !mt_engine_spawn(engine, run, slot, &err))
        return;
    mt_log(MT_LOG_WARNING, "indexes are not built: %s", err.message);
    pthread_mutex_lock(&engine->lock);
    slot->indexing.running = slot->indexing.outdated = false;
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    mt_slot_release(engine, slot);
}

/* A version is installed a moment before its build starts. */
static bool is_due(const mt_engine *engine, const mt_slot *slot)
{
    return slot->indexing.running || (slot->indexing.outdated && slot->version &&
                                      !engine->site.on_demand && !engine->closing);
}

static mt_code describe(mt_engine *engine, const mt_handle *handle, const char *name,
                        int64_t wait_ms, mt_index_status *out, mt_err *err)
{
    const mt_collection_info *info = &handle->record->info;
    const mt_index_info *index = info->indexes;
    while (index < info->indexes + info->index_count &&
           !mt_bytes_equal(mt_text(index->name), mt_text(name)))
        index++;
    if (index == info->indexes + info->index_count)
        return mt_fail(err, MT_ENOINDEX, "index not found[collection=%s][indexName=%.255s]",
                       info->name, name ? name : "");
    const mt_slot *slot = handle->slot;
    int64_t deadline = mt_steady_ms() + wait_ms;
    *out = (mt_index_status){.indexed_rows = info->stored_rows};
    pthread_mutex_lock(&engine->lock);
    while (is_due(engine, slot) && mt_engine_wait(engine, deadline))
        continue;
    bool running = is_due(engine, slot);
    uint64_t percent = slot->indexing.progress && slot->indexing.current_index == index->id
                           ? (uint64_t)slot->indexing.progress->percent
                           : 0;
    if (!running && slot->version && slot->indexing.failed_index == index->id)
        out->failure = slot->indexing.failure;
    mt_version *version = running || out->failure.code ? mt_version_share(slot->version) : NULL;
    pthread_mutex_unlock(&engine->lock);
    if (version) {
        out->indexed_rows = mt_version_indexed_rows(version, index);
        out->indexed_rows += (version->rows - out->indexed_rows) * percent / 100;
        out->building = running && out->indexed_rows < version->rows;
    }
    mt_version_release(version);
    return MT_OK;
}

mt_code mt_index_describe_status(mt_engine *engine, mt_ref ref, const char *name, int64_t wait_ms,
                                 mt_index_status *out, mt_err *err)
{
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, ref, &handle, err);
    if (!rc)
        rc = describe(engine, &handle, name, wait_ms, out, err);
    mt_handle_close(engine, &handle);
    return rc;
}
