#include "segment/holds.h"

#include <stdlib.h>

#include "segment/files.h"

struct mt_hold {
    struct mt_hold *next;
    mt_site *site;
    int64_t collection_id, segment_id;
    size_t holders;
    bool unwanted;
};

/* With the lock held. */
static mt_hold **find(mt_site *site, int64_t segment_id)
{
    mt_hold **link = &site->holds;
    while (*link && (*link)->segment_id != segment_id)
        link = &(*link)->next;
    return link;
}

mt_hold *mt_hold_take(mt_site *site, int64_t collection_id, int64_t segment_id)
{
    pthread_mutex_lock(&site->lock);
    mt_hold **link = find(site, segment_id);
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (mt_hold){.site = site, collection_id, segment_id};
    mt_hold *hold = *link;
    if (hold)
        hold->holders++;
    pthread_mutex_unlock(&site->lock);
    return hold;
}

static bool is_foreign(void *context, const char *address)
{
    (void)context;
    return !mt_is_own_address(address);
}

void mt_hold_release(mt_hold *hold)
{
    if (!hold)
        return;
    mt_site *site = hold->site;
    pthread_mutex_lock(&site->lock);
    bool last = --hold->holders == 0;
    if (last)
        *find(site, hold->segment_id) = hold->next;
    pthread_mutex_unlock(&site->lock);
    if (!last)
        return;
    mt_arena scratch = {0};
    const char *folder = mt_segment_folder(&scratch, hold->collection_id, hold->segment_id);
    if (hold->unwanted && folder) /* After a failure, the next sweep tries again. */
        site->data->ops->sweep(site->data, folder, is_foreign, NULL, &(mt_err){0});
    mt_arena_release(&scratch);
    free(hold);
}

bool mt_hold_postpones(mt_site *site, int64_t segment_id)
{
    pthread_mutex_lock(&site->lock);
    mt_hold *hold = *find(site, segment_id);
    if (hold)
        hold->unwanted = true;
    pthread_mutex_unlock(&site->lock);
    return hold;
}
