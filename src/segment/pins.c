/* A kept pin is in its owner's list and in the site's, which together hold one reference. */
#include "segment/pins.h"

#include <stdlib.h>
#include <string.h>

#include "model/column.h"

enum { MOST_WISHES = 32 };

typedef struct mt_pin {
    mt_pinned pinned; /* First, so that a pointer to it is one to the pin. */
    atomic_size_t references;
    mt_site *site;
    mt_pins *owner;
    struct mt_pin *next, *older, *newer;
    int64_t id;
    size_t charged;
    bool essential;
} pin;

struct mt_pins {
    atomic_size_t references;
    mt_site *site;
    pin *first;
    struct {
        int64_t id;
        size_t count;
    } wishes[MOST_WISHES];
};

mt_pinned *mt_pinned_share(mt_pinned *pinned)
{
    ((pin *)pinned)->references++;
    return pinned;
}

void mt_pinned_release(mt_pinned *pinned)
{
    pin *p = (pin *)pinned;
    if (!p || atomic_fetch_sub(&p->references, 1) > 1)
        return;
    mt_column_free(&pinned->values);
    mt_blob_free(&pinned->blob);
    mt_row_file_close(pinned->originals);
    mt_postings_free(&pinned->postings);
    mt_sparse_index_free(&pinned->sparse);
    mt_budget_settle(&p->site->resident, p->charged, 0);
    mt_budget_settle(&p->site->essential, p->essential ? p->charged : 0, 0);
    free(p);
}

/* With the lock held. */
static void unpin(pin *p)
{
    pin **link = &p->owner->first;
    while (*link != p)
        link = &(*link)->next;
    *link = p->next;
    *(p->newer ? &p->newer->older : &p->site->newest_pin) = p->older;
    if (p->older)
        p->older->newer = p->newer;
    p->owner = NULL;
    mt_pinned_release(&p->pinned);
}

void mt_pinned_drop(mt_pinned *pinned)
{
    pin *p = (pin *)pinned;
    mt_site *site = p->site;
    pthread_mutex_lock(&site->lock);
    if (p->owner)
        unpin(p);
    site->freed_memory = true;
    pthread_mutex_unlock(&site->lock);
}

static void make_room(mt_site *site)
{
    pthread_mutex_lock(&site->lock);
    size_t used = site->resident.used;
    for (pin *p = site->newest_pin, *older; p && used > site->resident.limit; p = older) {
        older = p->older;
        if (p->essential)
            continue;
        used -= p->charged;
        site->wants_memory = true;
        unpin(p);
    }
    pthread_mutex_unlock(&site->lock);
}

mt_code mt_site_charge_essential(mt_site *site, size_t bytes, mt_err *err)
{
    if (!mt_budget_reserve(&site->essential, bytes))
        return mt_fail(err, MT_EMEMORY,
                       "memory limit exceeded: keys, timestamps and visibility need more than the "
                       "%zu bytes that --memory allows, counting both versions during a refresh",
                       site->essential.limit);
    mt_budget_settle(&site->resident, 0, bytes);
    make_room(site);
    return MT_OK;
}

void mt_site_refund_essential(mt_site *site, size_t bytes)
{
    mt_budget_settle(&site->essential, bytes, 0);
    mt_budget_settle(&site->resident, bytes, 0);
}

mt_pins *mt_pins_new(mt_site *site)
{
    mt_pins *pins = malloc(sizeof *pins);
    if (pins)
        *pins = (mt_pins){.references = 1, .site = site};
    return pins;
}

mt_pins *mt_pins_share(mt_pins *pins)
{
    pins->references++;
    return pins;
}

void mt_pins_release(mt_pins *pins)
{
    if (!pins || atomic_fetch_sub(&pins->references, 1) > 1)
        return;
    pthread_mutex_lock(&pins->site->lock);
    for (pin *p = pins->first, *next; p; p = next) {
        next = p->next;
        unpin(p);
    }
    pins->site->freed_memory = true;
    pthread_mutex_unlock(&pins->site->lock);
    free(pins);
}

static pin *find(const mt_pins *pins, int64_t id)
{
    pin *p = pins->first;
    while (p && p->id != id)
        p = p->next;
    return p;
}

mt_pinned *mt_pins_find(const mt_pins *pins, int64_t id)
{
    pthread_mutex_lock(&pins->site->lock);
    pin *p = find(pins, id);
    if (p)
        p->references++;
    pthread_mutex_unlock(&pins->site->lock);
    return (mt_pinned *)p;
}

mt_code mt_pins_reserve(mt_pins *pins, int64_t id, size_t bytes, bool essential, mt_pinned **out,
                        mt_err *err)
{
    mt_site *site = pins->site;
    *out = NULL;
    pin *p = malloc(sizeof *p);
    if (!p)
        return mt_out_of_memory(err);
    *p = (pin){.references = 1,
               .site = site,
               .owner = pins,
               .id = id,
               .charged = bytes,
               .essential = essential};
    if (essential ? !mt_site_charge_essential(site, bytes, err)
                  : mt_budget_reserve(&site->resident, bytes)) {
        *out = &p->pinned;
        return MT_OK;
    }
    free(p);
    site->wants_memory = true;
    return essential ? mt_failure_code(err) : MT_OK;
}

bool mt_pins_grow(mt_pinned *pinned, size_t bytes)
{
    pin *p = (pin *)pinned;
    if (bytes > p->charged && !mt_budget_reserve(&p->site->resident, bytes - p->charged)) {
        p->site->wants_memory = true;
        return false;
    }
    p->charged = MT_MAX(p->charged, bytes);
    return true;
}

void mt_pins_keep(mt_pinned *pinned, size_t bytes)
{
    pin *p = (pin *)pinned;
    mt_site *site = p->site;
    mt_budget_settle(&site->resident, p->charged, bytes);
    if (p->essential)
        mt_budget_settle(&site->essential, p->charged, bytes);
    if (p->id < 0) /* Building took more. */
        site->freed_memory = true;
    p->charged = bytes;

    pthread_mutex_lock(&site->lock);
    if (!find(p->owner, p->id)) { /* Another thread may have been faster. */
        p->references++;
        p->next = p->owner->first;
        p->owner->first = p;
        if ((p->older = site->newest_pin))
            p->older->newer = p;
        site->newest_pin = p;
    }
    pthread_mutex_unlock(&site->lock);
    make_room(site);
}

size_t mt_pins_count_wish(mt_pins *pins, int64_t id)
{
    size_t i = 0, count = 0;
    pthread_mutex_lock(&pins->site->lock);
    while (i < MOST_WISHES && pins->wishes[i].id && pins->wishes[i].id != id)
        i++;
    if (i < MOST_WISHES) {
        pins->wishes[i].id = id;
        count = ++pins->wishes[i].count;
    }
    pthread_mutex_unlock(&pins->site->lock);
    return count;
}

void mt_pins_retain_indexes(mt_pins *pins, const int64_t *ids, size_t count)
{
    pthread_mutex_lock(&pins->site->lock);
    memset(pins->wishes, 0, sizeof pins->wishes);
    for (pin *p = pins->first, *next; p; p = next) {
        next = p->next;
        bool wanted = p->id >= 0;
        for (size_t i = 0; i < count; i++)
            wanted |= ids[i] == p->id;
        if (!wanted) {
            pins->site->freed_memory = true;
            unpin(p);
        }
    }
    pthread_mutex_unlock(&pins->site->lock);
}
