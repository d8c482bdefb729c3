#include "store/remote.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/path.h"
#include "store/xml.h"

enum { MAX_LISTING_PAGES = 10000, MAX_LISTING_MIB = 256 };

mt_code mt_remote_request(const mt_remote *remote, const char *address, mt_bucket_request *out,
                          mt_err *err)
{
    *out = (mt_bucket_request){.address = address,
                               .key = mt_path_within(address, remote->place.bucket_address)};
    if (!out->key)
        return mt_fail(err, MT_EDENIED, "%s lies outside the bucket %s", address,
                       remote->place.bucket_address);
    return mt_access_check(remote->access, address, err);
}

bool mt_reply_extent(const mt_http_reply *reply, uint64_t *offset, uint64_t *total)
{
    *offset = 0;
    *total = reply->received;
    if (reply->status == 200)
        return !reply->too_large;
    return reply->status == 206 &&
           sscanf(reply->content_range, "bytes %" SCNu64 "-%*[0-9]/%" SCNu64, offset, total) == 2;
}

/* A GET, since a reply to HEAD does not say what went wrong. It also proves that the credentials
 * may read the object, which is what the cache relies on. */
static mt_code probe(mt_remote *remote, mt_bucket_request *request, mt_http_reply *reply,
                     mt_arena *arena, mt_object *out, mt_err *err)
{
    MT_TRY(mt_bucket_get(&remote->bucket, request,
                         (mt_http_request){.body_limit = request->range.size}, reply, err));
    if (reply->status == 416 && request->range.offset) {
        request->range = (mt_range){0, 1};
        return probe(remote, request, reply, arena, out, err);
    }
    uint64_t offset;
    *out =
        (mt_object){.address = mt_arena_string(arena, request->address),
                    .etag = mt_arena_string(arena, reply->status == 416 ? "empty" : reply->etag)};
    MT_TRY(mt_arena_check(arena, err));
    if (reply->status == 416)
        return MT_OK;
    if (!mt_reply_extent(reply, &offset, &out->size) || !*reply->etag)
        return mt_fail(err, MT_EIO, "%s: the server does not give %s, so it is no object store",
                       request->address, *reply->etag ? "byte ranges" : "ETags");
    if (!reply->too_large && reply->body.size > 1)
        mt_cache_put(remote->cache, out, (mt_range){offset, reply->body.size}, reply->body.data);
    return MT_OK;
}

static mt_code remote_stat(mt_store *store, const char *address, mt_range ahead, mt_arena *arena,
                           mt_object *out, mt_err *err)
{
    mt_remote *remote = (mt_remote *)store;
    mt_bucket_request request;
    MT_TRY(mt_remote_request(remote, address, &request, err));
    request.range = ahead.size && remote->cache->folder ? ahead : (mt_range){0, 1};
    mt_http_reply reply = {0};
    mt_code rc = probe(remote, &request, &reply, arena, out, err);
    mt_buffer_free(&reply.body);
    return rc;
}

static mt_code remote_get(mt_store *store, const char *address, uint64_t limit, mt_arena *arena,
                          mt_bytes *out, mt_err *err)
{
    mt_remote *remote = (mt_remote *)store;
    mt_bucket_request request;
    MT_TRY(mt_remote_request(remote, address, &request, err));
    mt_http_reply reply = {0};
    mt_code rc = mt_bucket_get(&remote->bucket, &request, (mt_http_request){.body_limit = limit},
                               &reply, err);
    if (!rc && reply.too_large)
        rc = mt_fail(err, MT_ETOOLARGE,
                     "%s: it is over the limit of %" PRIu64 " bytes for such a file", address,
                     limit);
    if (!rc) {
        *out = (mt_bytes){(const uint8_t *)mt_arena_text(arena, mt_buffer_bytes(&reply.body)),
                          reply.body.size};
        rc = mt_arena_check(arena, err);
    }
    mt_buffer_free(&reply.body);
    return rc;
}

/* The folder above a bucket is the bucket, so that no snapshot's root covers other buckets. */
static mt_code remote_resolve(mt_store *store, const char *address, mt_arena *arena,
                              const char **out, mt_err *err)
{
    const char *bucket = ((mt_remote *)store)->place.bucket_address;
    *out = mt_path_join(arena, mt_path_within(address, bucket) ? address : bucket, "");
    return mt_arena_check(arena, err);
}

static mt_code add_entries(mt_xml page, const char *address, const char *prefix, mt_arena *arena,
                           mt_listing *out, mt_err *err)
{
    for (const mt_xml_leaf *leaf = page.items; page.count && leaf < page.items + page.count;
         leaf++) {
        bool folder =
            (strcmp(leaf->parent, "CommonPrefixes") == 0 && strcmp(leaf->name, "Prefix") == 0) ||
            (strcmp(leaf->parent, "BlobPrefix") == 0 && strcmp(leaf->name, "Name") == 0);
        bool file = (strcmp(leaf->parent, "Contents") == 0 && strcmp(leaf->name, "Key") == 0) ||
                    (strcmp(leaf->parent, "Blob") == 0 && strcmp(leaf->name, "Name") == 0);
        if (!(folder || file) || !mt_starts_with(leaf->text, prefix))
            continue;
        const char *name = leaf->text + strlen(prefix);
        MT_TRY(mt_listing_add(out, address, (mt_bytes){(const uint8_t *)name, strcspn(name, "/")},
                              folder, arena, err));
    }
    return MT_OK;
}

/* Sets *marker to where the next page starts, or to NULL. */
static mt_code list_page(mt_remote *remote, const char *folder, const char *prefix,
                         const char **marker, mt_arena *arena, mt_listing *out, mt_err *err)
{
    const mt_pair s3[] = {{"continuation-token", *marker},
                          {"delimiter", "/"},
                          {"list-type", "2"},
                          {"prefix", *prefix ? prefix : NULL}};
    const mt_pair azure[] = {{"comp", "list"},
                             {"delimiter", "/"},
                             {"marker", *marker},
                             {"prefix", *prefix ? prefix : NULL},
                             {"restype", "container"}};
    bool is_azure = remote->place.service == MT_AZURE;
    mt_bucket_request request = {.address = folder,
                                 .key = "",
                                 .query = is_azure ? (mt_pairs){azure, MT_COUNT(azure)}
                                                   : (mt_pairs){s3, MT_COUNT(s3)}};
    mt_http_reply reply = {0};
    mt_arena scratch = {0};
    mt_xml page;
    mt_code rc = mt_bucket_get(&remote->bucket, &request, (mt_http_request){0}, &reply, err);
    if (!rc && reply.too_large)
        rc = mt_fail(err, MT_ETOOLARGE, "%s: a page of the store's listing is too large", folder);
    if (!rc && !mt_xml_parse(mt_buffer_bytes(&reply.body), &scratch, &page))
        rc = mt_fail(err, MT_EIO, "%s: the store's listing is not valid XML", folder);
    /* Any other document, such as a gateway's notice, would read as an empty folder. */
    if (!rc && strcmp(page.root, is_azure ? "EnumerationResults" : "ListBucketResult") != 0)
        rc = mt_fail(err, MT_EIO, "%s: the store's reply is not a listing", folder);
    if (!rc && !(rc = add_entries(page, folder, prefix, arena, out, err))) {
        const char *next = mt_xml_find(page, is_azure ? "NextMarker" : "NextContinuationToken");
        const char *truncated = mt_xml_find(page, "IsTruncated");
        if (next ? *marker && strcmp(next, *marker) == 0
                 : truncated && strcmp(truncated, "true") == 0)
            rc = mt_fail(err, MT_EIO, "%s: the store's listing does not lead to its next page",
                         folder);
        *marker = next ? mt_arena_string(arena, next) : NULL;
    }
    mt_buffer_free(&reply.body);
    mt_arena_release(&scratch);
    return rc ? rc : mt_arena_check(arena, err);
}

static mt_code remote_list(mt_store *store, const char *folder, mt_arena *arena, mt_listing *out,
                           mt_err *err)
{
    mt_remote *remote = (mt_remote *)store;
    mt_bucket_request request;
    MT_TRY(mt_remote_request(remote, folder, &request, err));
    const char *prefix = mt_arena_format(arena, "%s%s", request.key, *request.key ? "/" : ""),
               *marker = NULL;
    if (!prefix)
        return mt_out_of_memory(err);
    size_t before = arena->used;
    for (int pages = 0; pages == 0 || marker; pages++) {
        if (pages == MAX_LISTING_PAGES)
            return mt_fail(err, MT_ETOOLARGE, "%s: its listing has more than %d pages", folder,
                           MAX_LISTING_PAGES);
        MT_TRY(list_page(remote, folder, prefix, &marker, arena, out, err));
        if ((arena->used - before) >> 20 >= MAX_LISTING_MIB)
            return mt_fail(err, MT_ETOOLARGE, "%s: its listing takes more than %d MiB", folder,
                           MAX_LISTING_MIB);
    }
    return MT_OK;
}

static void remote_close(mt_store *store)
{
    mt_remote *remote = (mt_remote *)store;
    mt_access_forget(remote->access, remote);
    mt_keyring_free(&remote->bucket.keyring);
    mt_arena_release(&remote->arena);
    free(remote);
}

const struct mt_store_ops mt_remote_ops = {
    .stat = remote_stat,
    .read_ranges = mt_remote_read_ranges,
    .get = remote_get,
    .resolve = remote_resolve,
    .hand_over = mt_remote_hand_over,
    .list = remote_list,
    .close = remote_close,
};
