/* The one way to a source's store, and the rules on what may be reached and with whose
 * credentials. Thread-safe once everything has been allowed. */
#pragma once

#include "store/cache.h"
#include "store/http.h"
#include "store/place.h"

typedef struct mt_access mt_access;

typedef struct {
    bool lend_credentials;
    const char *cache_folder; /* NULL for no cache. */
    uint64_t cache_size;
    int64_t stall_ms;
    size_t requests; /* How many may be under way for one task. */
} mt_access_options;

/* Allows nothing yet. Every store must be closed before the access is. */
mt_code mt_access_open(const mt_access_options *options, mt_access **out, mt_err *err);
void mt_access_close(mt_access *access);

mt_cache *mt_access_cache(mt_access *access);
mt_http_totals mt_access_traffic(mt_access *access);
bool mt_access_lends_credentials(const mt_access *access);

/* For addresses that have passed mt_access_check. It lasts as long as the access. */
mt_code mt_access_http(mt_access *access, mt_http **out, mt_err *err);

/* Fails the requests that are under way, and all later ones. */
void mt_access_cancel(mt_access *access);

/* Takes a place's address. With tls_only, it does not cover the same host over plain HTTP. */
mt_code mt_access_allow(mt_access *access, const char *address, bool tls_only, mt_err *err);

/* For a URL. The refusal shows the flag that would permit it. */
mt_code mt_access_check(const mt_access *access, const char *address, mt_err *err);

/* The caller closes *out. Sources in one bucket with the same settings get the same store, and so
 * share its keys. No request is made yet. */
mt_code mt_access_open_source(mt_access *access, const char *source, mt_pairs extfs,
                              mt_author author, mt_arena *arena, const char **address,
                              mt_store **out, mt_err *err);
