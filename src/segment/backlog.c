#include "segment/backlog.h"

#include <stdlib.h>

typedef struct mt_backlog {
    struct mt_backlog *next;
    mt_unwritten item;
} entry;

static void write_item(mt_site *site, mt_unwritten item)
{
    if (item.sketch_name.known)
        mt_cache_keep(mt_access_cache(site->access), item.sketch_name.digest,
                      (mt_bytes){item.sketch->blob.data, item.sketch->blob.size});
    if (item.vectors) {
        mt_row_file_write(item.draft, 0, &item.vectors->values);
        if (mt_row_file_finish(item.draft, true)) {
            item.sketch->originals = item.draft;
            mt_pinned_drop(item.vectors);
        } else {
            mt_row_file_close(item.draft);
        }
    }
    mt_pinned_release(item.vectors);
    mt_pinned_release(item.sketch);
}

void mt_backlog_add(mt_site *site, mt_unwritten item)
{
    entry *added = malloc(sizeof *added);
    if (!added) {
        write_item(site, item);
        return;
    }
    pthread_mutex_lock(&site->lock);
    *added = (entry){site->backlog, item};
    site->backlog = added;
    pthread_mutex_unlock(&site->lock);
}

static entry *take(mt_site *site)
{
    pthread_mutex_lock(&site->lock);
    entry *first = site->sketchers ? NULL : site->backlog;
    if (first)
        site->backlog = first->next;
    pthread_mutex_unlock(&site->lock);
    return first;
}

static mt_code write_some(void *site, size_t task, size_t lane, mt_err *err)
{
    (void)task, (void)lane, (void)err;
    for (entry *taken; (taken = take(site)); free(taken))
        write_item(site, taken->item);
    return MT_OK;
}

void mt_backlog_write(mt_site *site, mt_pool *pool)
{
    mt_pool_run(pool, pool ? mt_pool_lanes(pool) : 1, write_some, site, &(mt_err){0});
}
