/* A lease keeps one version of a collection for the iterators that read it, and with it where
 * each search iterator stands. It ends when no page has been asked for in a while. */
#pragma once

#include "engine/engine.h"
#include "query/collector.h"

/* Starts or extends the lease on a version. */
mt_code mt_leases_hold(mt_engine *engine, mt_version *version, mt_err *err);

/* The leased version with that session, or NULL. The caller releases it. */
mt_version *mt_leases_find(mt_engine *engine, int64_t collection_id, uint64_t session);

void mt_leases_expire(mt_engine *engine);

/* Ends a collection's leases, or with 0 all of them. */
void mt_leases_end(mt_engine *engine, int64_t collection_id);

enum { MT_TOKEN_SIZE = 48 };

/* A search iterator. Each page is the best of the rows whose key no earlier page gave, so ties and
 * copies of a key cannot be skipped or repeated. */
typedef struct mt_pager {
    struct mt_pager *next;
    int64_t expires;
    char token[MT_TOKEN_SIZE];
    size_t segment_count;
    uint64_t **given; /* For each segment, NULL or the rows of pages that the client has had. */
    /* The last page counts as had only once the client asks for the one after it, since the reply
     * may have been lost. */
    mt_buffer last_page;
    uint64_t pages;
    float last_bound;
} mt_pager;

/* Takes the request's iterator out of the version's lease, or makes one, and moves it past the
 * pages that the client has had. */
mt_code mt_pager_take(mt_engine *engine, mt_version *version, const mt_search_request *request,
                      mt_pager **out, mt_err *err);

/* Puts it back. `page` is NULL if the search failed. */
void mt_pager_return(mt_engine *engine, const mt_version *version, mt_pager *pager,
                     const mt_buffer *page, float bound);
