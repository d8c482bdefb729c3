#include "engine/leases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "query/rows.h"

typedef struct mt_lease {
    struct mt_lease *next;
    mt_version *version;
    int64_t expires;
    mt_pager *pagers;
} mt_lease;

static void free_pager(mt_pager *pager)
{
    for (size_t i = 0; pager->given && i < pager->segment_count; i++)
        free(pager->given[i]);
    free(pager->given);
    mt_buffer_free(&pager->last_page);
    free(pager);
}

/* With the lock held. */
static mt_lease *find_lease(mt_engine *engine, int64_t collection_id, uint64_t session)
{
    mt_lease *lease = engine->leases;
    while (lease &&
           (lease->version->collection_id != collection_id || lease->version->session != session))
        lease = lease->next;
    return lease;
}

mt_code mt_leases_hold(mt_engine *engine, mt_version *version, mt_err *err)
{
    pthread_mutex_lock(&engine->lock);
    mt_lease *lease = find_lease(engine, version->collection_id, version->session);
    if (!lease && (lease = malloc(sizeof *lease))) {
        *lease = (mt_lease){.next = engine->leases, .version = mt_version_share(version)};
        engine->leases = lease;
    }
    if (lease)
        lease->expires = mt_steady_ms() + engine->iterator_timeout_ms;
    pthread_mutex_unlock(&engine->lock);
    return lease ? MT_OK : mt_out_of_memory(err);
}

mt_version *mt_leases_find(mt_engine *engine, int64_t collection_id, uint64_t session)
{
    pthread_mutex_lock(&engine->lock);
    const mt_lease *lease = find_lease(engine, collection_id, session);
    mt_version *version = lease ? mt_version_share(lease->version) : NULL;
    pthread_mutex_unlock(&engine->lock);
    return version;
}

static void drop_pagers(mt_lease *lease, int64_t now)
{
    for (mt_pager **link = &lease->pagers, *pager; (pager = *link);) {
        if (pager->expires > now) {
            link = &pager->next;
            continue;
        }
        *link = pager->next;
        free_pager(pager);
    }
}

/* Drops what has expired by `now`, in one collection or, with 0, in all. */
static void drop_leases(mt_engine *engine, int64_t collection_id, int64_t now)
{
    mt_lease *ended = NULL;
    pthread_mutex_lock(&engine->lock);
    for (mt_lease **link = &engine->leases, *lease; (lease = *link);) {
        bool chosen = !collection_id || lease->version->collection_id == collection_id;
        if (chosen)
            drop_pagers(lease, now);
        if (!chosen || lease->expires > now || lease->pagers) {
            link = &lease->next;
            continue;
        }
        *link = lease->next;
        lease->next = ended;
        ended = lease;
    }
    pthread_mutex_unlock(&engine->lock);
    for (mt_lease *lease; (lease = ended); free(lease)) { /* Freeing a version takes a while. */
        ended = lease->next;
        mt_version_release(lease->version);
    }
}

void mt_leases_expire(mt_engine *engine)
{
    drop_leases(engine, 0, mt_steady_ms());
}

void mt_leases_end(mt_engine *engine, int64_t collection_id)
{
    drop_leases(engine, collection_id, INT64_MAX);
}

static mt_code new_pager(mt_engine *engine, const mt_version *version, mt_pager **out, mt_err *err)
{
    mt_pager *pager = calloc(1, sizeof *pager);
    if (!pager || !(pager->given = calloc(version->segment_count + 1, sizeof *pager->given))) {
        free(pager);
        return mt_out_of_memory(err);
    }
    pager->segment_count = version->segment_count;
    /* Shaped as a UUID, which is what Milvus gives. */
    uint64_t session = version->session, serial = mt_timestamp(engine);
    snprintf(pager->token, sizeof pager->token,
             "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64, session >> 32,
             session >> 16 & 0xffff, session & 0xffff, serial >> 48, serial & 0xffffffffffff);
    *out = pager;
    return MT_OK;
}

/* Whether the client got the last page: told by the page's number, or else by its bound. */
static bool acknowledges(const mt_pager *pager, const mt_search_request *request)
{
    uint64_t pages;
    return mt_parse_uint64(request->cursor, &pages) ? pages == pager->pages
                                                    : request->last_bound == pager->last_bound;
}

mt_code mt_pager_take(mt_engine *engine, mt_version *version, const mt_search_request *request,
                      mt_pager **out, mt_err *err)
{
    *out = NULL;
    if (mt_is_blank(request->token))
        return new_pager(engine, version, out, err);
    pthread_mutex_lock(&engine->lock);
    mt_lease *lease = find_lease(engine, version->collection_id, version->session);
    for (mt_pager **link = lease ? &lease->pagers : NULL; link && *link; link = &(*link)->next) {
        if (strcmp((*link)->token, request->token) == 0) {
            *out = *link;
            *link = (*out)->next;
            break;
        }
    }
    pthread_mutex_unlock(&engine->lock);
    mt_pager *pager = *out;
    if (!pager)
        return mt_fail(err, MT_EPARAM, "the search iterator has expired; start it again");
    if (!pager->last_page.size || !acknowledges(pager, request))
        return MT_OK;
    MT_TRY(mt_rows_mark_keys(version, (const mt_hit *)pager->last_page.data,
                             pager->last_page.size / sizeof(mt_hit), pager->given, err));
    pager->last_page.size = 0;
    return MT_OK;
}

void mt_pager_return(mt_engine *engine, const mt_version *version, mt_pager *pager,
                     const mt_buffer *page, float bound)
{
    if (page) {
        pager->last_page.size = 0;
        mt_buffer_add(&pager->last_page, page->data, page->size);
        pager->last_bound = bound;
        pager->pages++;
    }
    pager->expires = mt_steady_ms() + engine->iterator_timeout_ms;
    pthread_mutex_lock(&engine->lock);
    mt_lease *lease = pager->last_page.failed
                          ? NULL
                          : find_lease(engine, version->collection_id, version->session);
    if (lease) {
        pager->next = lease->pagers;
        lease->pagers = pager;
    }
    pthread_mutex_unlock(&engine->lock);
    if (!lease)
        free_pager(pager);
}
