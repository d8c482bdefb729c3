/* From a collection's name to its record and its slot. */
#include <stdlib.h>

#include "engine/jobs.h"
#include "engine/leases.h"
#include "refresh/sweep.h"

static mt_code gone(const mt_handle *handle, mt_err *err)
{
    return mt_fail(err, MT_ENOCOLLECTION, "collection not found[collection=%s]: it was dropped",
                   handle->record->info.name);
}

/* Slots are made on first use. The engine's list holds a reference to each. */
static mt_code find_slot(mt_engine *engine, mt_handle *handle, mt_err *err)
{
    int64_t id = handle->record->info.id;
    mt_slot *slot = engine->slots;
    while (slot && slot->collection_id != id)
        slot = slot->next;
    if (!slot) {
        /* The handle's view may be from before a drop, and a dropped slot must not come back. */
        mt_view *view = mt_catalog_view(engine->catalog);
        bool exists = mt_view_by_id(view, id);
        mt_view_release(view);
        if (!exists)
            return gone(handle, err);
        if (!(slot = malloc(sizeof *slot)))
            return mt_out_of_memory(err);
        *slot = (mt_slot){.next = engine->slots,
                          .collection_id = id,
                          .work = PTHREAD_MUTEX_INITIALIZER,
                          .references = 1,
                          .wanted = handle->record->loaded};
        engine->slots = slot;
    }
    slot->references++;
    handle->slot = slot;
    return MT_OK;
}

mt_code mt_handle_open(mt_engine *engine, mt_ref ref, mt_handle *out, mt_err *err)
{
    *out = (mt_handle){.view = mt_catalog_view(engine->catalog)};
    MT_TRY(mt_view_collection(out->view, ref.database, ref.name, &out->record, err));
    pthread_mutex_lock(&engine->lock);
    mt_code rc = find_slot(engine, out, err);
    pthread_mutex_unlock(&engine->lock);
    return rc;
}

mt_handle mt_handle_share(mt_engine *engine, const mt_handle *handle)
{
    handle->view->references++;
    pthread_mutex_lock(&engine->lock);
    handle->slot->references++;
    pthread_mutex_unlock(&engine->lock);
    return *handle;
}

void mt_slot_release(mt_engine *engine, mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    if (slot && --slot->references == 0)
        free(slot);
    pthread_mutex_unlock(&engine->lock);
}

void mt_handle_close(mt_engine *engine, mt_handle *handle)
{
    mt_slot_release(engine, handle->slot);
    mt_view_release(handle->view);
    *handle = (mt_handle){0};
}

mt_code mt_handle_renew(mt_engine *engine, mt_handle *handle, mt_err *err)
{
    mt_view *view = mt_catalog_view(engine->catalog);
    const mt_collection_record *record = mt_view_by_id(view, handle->record->info.id);
    mt_view_release(record ? handle->view : view);
    if (!record)
        return gone(handle, err);
    handle->view = view;
    handle->record = record;
    return MT_OK;
}

mt_code mt_handle_in(const mt_handle *handle, const mt_txn *txn, const mt_collection_record **out,
                     mt_err *err)
{
    *out = mt_view_by_id(mt_txn_view(txn), handle->record->info.id);
    return *out ? MT_OK : gone(handle, err);
}

void mt_slot_cancel(mt_engine *engine, mt_slot *slot)
{
    for (mt_job *job = engine->jobs; job; job = job->next)
        if (job->info.collection_id == slot->collection_id)
            job->progress.cancelled = true;
    if (slot->load_progress)
        slot->load_progress->cancelled = true;
    if (slot->indexing.progress)
        slot->indexing.progress->cancelled = true;
}

void mt_slot_retire(mt_engine *engine, mt_slot *slot)
{
    pthread_mutex_lock(&engine->lock);
    mt_version *version = slot->version;
    for (mt_slot **link = &engine->slots; *link; link = &(*link)->next) {
        if (*link == slot) {
            *link = slot->next;
            slot->references--; /* The caller's handle still holds one. */
            break;
        }
    }
    slot->version = NULL;
    slot->wanted = false;
    slot->dropped = true;
    mt_slot_cancel(engine, slot);
    pthread_mutex_unlock(&engine->lock);
    mt_version_release(version);
    mt_leases_end(engine, slot->collection_id);

    pthread_mutex_lock(&slot->work);
    mt_sweep_collection(&engine->site, engine->catalog, slot->collection_id);
    pthread_mutex_unlock(&slot->work);
}
