#include "store/access.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "base/pairs.h"
#include "base/text.h"
#include "model/schema.h"
#include "store/path.h"
#include "store/remote.h"

enum { MAX_CA_SIZE = 4 << 20 };

typedef struct {
    const char *address;
    bool tls_only;
} allowed_url;

struct mt_access {
    mt_access_options options;
    mt_arena arena;
    mt_store *local;
    allowed_url *urls;
    size_t url_count;
    mt_cache cache;

    pthread_mutex_t lock; /* Guards the rest, which is made when the first bucket is opened. */
    bool cancelled;
    mt_http *http;
    mt_pool *readers;
    mt_remote *remotes;
};

mt_code mt_access_open(const mt_access_options *options, mt_access **out, mt_err *err)
{
    mt_access *access = malloc(sizeof *access);
    if (!(*out = access))
        return mt_out_of_memory(err);
    *access = (mt_access){
        .options = *options, .cache.limit = options->cache_size, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (options->cache_folder &&
        !(access->cache.folder = mt_arena_string(&access->arena, options->cache_folder)))
        return mt_out_of_memory(err);
    return mt_local_store_open((mt_names){0}, &access->local, err);
}

void mt_access_close(mt_access *access)
{
    if (!access)
        return;
    while (access->remotes) /* Only the operator's are left. */
        mt_store_close(&access->remotes->store);
    mt_pool_close(access->readers);
    mt_http_close(access->http);
    mt_store_close(access->local);
    mt_arena_release(&access->arena);
    free(access);
}

void mt_access_cancel(mt_access *access)
{
    pthread_mutex_lock(&access->lock);
    access->cancelled = true;
    if (access->http)
        mt_http_cancel(access->http);
    pthread_mutex_unlock(&access->lock);
}

mt_http_totals mt_access_traffic(mt_access *access)
{
    pthread_mutex_lock(&access->lock);
    mt_http_totals totals = access->http ? mt_http_traffic(access->http) : (mt_http_totals){0};
    pthread_mutex_unlock(&access->lock);
    return totals;
}

mt_code mt_access_allow(mt_access *access, const char *address, bool tls_only, mt_err *err)
{
    if (*address == '/')
        return mt_local_store_allow(access->local, address, err);
    allowed_url *urls =
        mt_arena_grow(&access->arena, access->urls, access->url_count, sizeof *urls);
    if (!urls)
        return mt_out_of_memory(err);
    urls[access->url_count++] = (allowed_url){mt_arena_string(&access->arena, address), tls_only};
    access->urls = urls;
    return mt_arena_check(&access->arena, err);
}

mt_code mt_access_check(const mt_access *access, const char *address, mt_err *err)
{
    for (size_t i = 0; i < access->url_count; i++) {
        allowed_url url = access->urls[i];
        bool either_way =
            !url.tls_only && mt_starts_with(address, "http") && mt_starts_with(url.address, "http");
        if (either_way
                ? mt_path_within(mt_path_after_scheme(address), mt_path_after_scheme(url.address))
                : mt_path_within(address, url.address))
            return MT_OK;
    }
    const char *snapshots = strstr(mt_path_after_scheme(address), "/snapshots/");
    return mt_fail(err, MT_EDENIED,
                   "%s lies outside the allowed addresses; --allow %.*s would permit it", address,
                   (int)(snapshots ? (size_t)(snapshots - address) : strlen(address)), address);
}

static mt_code check_borrowing(const mt_access *access, const mt_place *place, mt_err *err)
{
    if (!access->options.lend_credentials)
        return mt_fail(err, MT_EDENIED,
                       "use_iam and role_arn borrow the server's own identity; --lend-credentials "
                       "would permit it");
    if (!place->host && !place->tls)
        return mt_fail(err, MT_EDENIED,
                       "the server's identity is not lent for use at AWS without TLS");
    if (place->iam_endpoint)
        MT_TRY(mt_access_check(access, place->iam_endpoint, err));
    return MT_OK;
}

/* A client's path is a file like any other that it names. */
static mt_code read_ca(const mt_access *access, mt_author author, mt_arena *arena, mt_place *place,
                       mt_err *err)
{
    if (!place->ca || strstr(place->ca, "-----BEGIN"))
        return MT_OK;
    mt_store *anywhere = NULL;
    mt_bytes content;
    mt_code rc = author == MT_FROM_OPERATOR
                     ? mt_local_store_open((mt_names){(const char *[]){"/"}, 1}, &anywhere, err)
                     : MT_OK;
    if (!rc && mt_store_get(anywhere ? anywhere : access->local, place->ca, MAX_CA_SIZE, arena,
                            &content, err))
        rc = err->code == MT_ETOOLARGE
                 ? mt_fail(err, MT_ETOOLARGE, "extfs.ssl_ca_cert names a file larger than 4 MiB")
                 : mt_fail(err, err->code,
                           "extfs.ssl_ca_cert is neither PEM text nor a readable file%s",
                           anywhere ? "" : " under an --allow folder");
    mt_store_close(anywhere);
    return rc ? rc : (place->ca = mt_arena_text(arena, content)) ? MT_OK : mt_out_of_memory(err);
}

static mt_code take_fingerprint(mt_remote *remote, mt_err *err)
{
    const mt_place *place = &remote->place;
    mt_buffer text = {0};
    mt_buffer_format(&text, "%d %d %d %s %s %s", place->service, place->tls, place->virtual_host,
                     place->region, place->bucket_address, place->ca ? place->ca : "");
    for (const mt_identity *who = &place->identity; who; who = who->base) {
        const char *parts[] = {who->key_id,       who->secret,      who->token,      who->role,
                               who->session_name, who->external_id, who->token_file, who->endpoint};
        mt_buffer_format(&text, "%c%d %lld", 0, who->kind, (long long)who->renew_ms);
        for (size_t i = 0; i < MT_COUNT(parts); i++)
            mt_buffer_format(&text, "%c%s", 0, parts[i] ? parts[i] : "");
    }
    bool taken = !text.failed && SHA256(text.data, text.size, remote->fingerprint);
    mt_buffer_free(&text);
    return taken ? MT_OK : mt_out_of_memory(err);
}

/* With the lock held. A store whose last user is just closing it is passed over. */
static mt_store *share_twin(const mt_access *access, const mt_remote *remote)
{
    for (mt_remote *twin = access->remotes; twin; twin = twin->next) {
        if (memcmp(twin->fingerprint, remote->fingerprint, sizeof twin->fingerprint) != 0)
            continue;
        for (int sharers = twin->store.sharers; sharers >= 0;)
            if (atomic_compare_exchange_weak(&twin->store.sharers, &sharers, sharers + 1))
                return &twin->store;
    }
    return NULL;
}

mt_code mt_access_http(mt_access *access, mt_http **out, mt_err *err)
{
    pthread_mutex_lock(&access->lock);
    mt_code rc = access->http ? MT_OK : mt_http_open(access->options.stall_ms, &access->http, err);
    if (!rc && access->cancelled)
        mt_http_cancel(access->http);
    *out = access->http;
    pthread_mutex_unlock(&access->lock);
    return rc;
}

static mt_code enlist(mt_access *access, mt_remote *remote, mt_author author, mt_store **out,
                      mt_err *err)
{
    mt_http *http;
    mt_code rc = mt_access_http(access, &http, err);
    pthread_mutex_lock(&access->lock);
    if (!rc && !access->readers)
        rc = mt_pool_open(access->options.requests, &access->readers, err);
    if (!rc && !(*out = share_twin(access, remote))) {
        mt_bucket_init(&remote->bucket, http, &remote->place);
        remote->store.readers = access->readers;
        remote->next = access->remotes;
        access->remotes = remote;
        *out = mt_store_share(&remote->store);
        /* The operator's few stores keep their keys and region from one step to the next. */
        if (author == MT_FROM_OPERATOR)
            mt_store_share(*out);
    }
    pthread_mutex_unlock(&access->lock);
    return rc;
}

void mt_access_forget(mt_access *access, const mt_remote *remote)
{
    pthread_mutex_lock(&access->lock);
    mt_remote **link = &access->remotes;
    while (*link && *link != remote)
        link = &(*link)->next;
    if (*link)
        *link = remote->next;
    pthread_mutex_unlock(&access->lock);
}

mt_code mt_access_open_source(mt_access *access, const char *source, mt_pairs extfs,
                              mt_author author, mt_arena *arena, const char **address,
                              mt_store **out, mt_err *err)
{
    *out = NULL;
    mt_remote *remote = malloc(sizeof *remote);
    if (!remote)
        return mt_out_of_memory(err);
    *remote = (mt_remote){.store.ops = &mt_remote_ops, .access = access, .cache = &access->cache};
    mt_place *place = &remote->place;
    mt_pairs own_extfs = mt_pairs_copy(&remote->arena, extfs); /* The place borrows from them. */
    mt_code rc;
    if ((rc = mt_arena_check(&remote->arena, err)) ||
        (rc = mt_place_parse(source, own_extfs, author, &remote->arena, place, err)))
        goto done;
    if (!(*address = mt_arena_string(arena, place->address)))
        rc = mt_out_of_memory(err);
    else if (place->service == MT_LOCAL_DISK)
        *out = mt_store_share(access->local);
    else if (!(rc = author == MT_FROM_CLIENT && place->borrows_identity
                        ? check_borrowing(access, place, err)
                        : MT_OK) &&
             !(rc = read_ca(access, author, &remote->arena, place, err)) &&
             !(rc = take_fingerprint(remote, err)))
        rc = enlist(access, remote, author, out, err);
done:
    mt_store_close(&remote->store);
    return rc;
}

mt_cache *mt_access_cache(mt_access *access)
{
    return &access->cache;
}

bool mt_access_lends_credentials(const mt_access *access)
{
    return access->options.lend_credentials;
}
