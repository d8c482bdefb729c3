#include "refresh/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "segment/files.h"

typedef struct {
    mt_arena arena;
    const char **addresses;
    size_t count;
} keep_list;

static void keep(keep_list *list, const char *address)
{
    const char **grown = mt_arena_grow(&list->arena, list->addresses, list->count, sizeof *grown);
    if (grown) {
        grown[list->count++] = address;
        list->addresses = grown;
    }
}

static mt_code keep_collection(keep_list *list, mt_catalog *catalog, int64_t id, mt_err *err)
{
    mt_arena *arena = &list->arena;
    mt_contents contents;
    MT_TRY(mt_catalog_contents(catalog, id, arena, &contents, err));
    for (size_t i = 0; i < contents.segment_count; i++) {
        const mt_segment_record *segment = &contents.segments[i];
        keep(list, mt_manifest_address(arena, id, segment));
        if (segment->delete_log_id)
            keep(list, mt_own_log_address(arena, id, segment->id, segment->delete_log_id));
    }
    for (size_t i = 0; i < contents.overlay_count; i++)
        keep(list, mt_own_log_address(arena, id, 0, contents.overlays[i].id));
    return mt_arena_check(arena, err);
}

static int compare_addresses(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_kept(void *context, const char *address)
{
    const keep_list *list = context;
    return !mt_is_own_address(address) ||
           (list->count &&
            bsearch(&address, list->addresses, list->count, sizeof address, compare_addresses));
}

static void finish(mt_store *data, const char *folder, keep_list *list, mt_code rc, mt_err *err)
{
    if (!rc && list->count)
        qsort(list->addresses, list->count, sizeof *list->addresses, compare_addresses);
    if (rc || data->ops->sweep(data, folder, is_kept, list, err))
        mt_log(MT_LOG_WARNING, "unused files stay in the data directory for now: %s", err->message);
    mt_arena_release(&list->arena);
}

void mt_sweep_collection(mt_store *data, mt_catalog *catalog, int64_t collection_id)
{
    if (!mt_catalog_is_certain(catalog))
        return;
    keep_list list = {0};
    mt_err err;
    const char *folder = mt_collection_folder(&list.arena, collection_id);
    finish(data, folder, &list, keep_collection(&list, catalog, collection_id, &err), &err);
}

void mt_sweep_everything(mt_store *data, mt_catalog *catalog)
{
    keep_list list = {0};
    mt_err err;
    mt_code rc = MT_OK;
    mt_view *view = mt_catalog_view(catalog);
    for (size_t i = 0; !rc && i < view->collection_count; i++)
        rc = keep_collection(&list, catalog, view->collections[i].info.id, &err);
    mt_view_release(view);
    finish(data, MT_COLLECTIONS_FOLDER, &list, rc, &err);
}
