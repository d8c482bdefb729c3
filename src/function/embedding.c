#include "function/embedding.h"

#include <stdio.h>

#include "base/text.h"
#include "model/column.h"

enum {
    BATCH_BYTES = 512 << 10, /* Within what providers take in a request. */
    REPLY_BYTES_FOR_A_NUMBER = 64,
    REPLY_BYTES_BESIDES = 1 << 20,
    LONGEST_REASON = 500,
    TELLING_PART = 6, /* So many of a key's characters in a row are blotted out. */
    MOST_TRIES = 8,
    LONGEST_PAUSE_MS = 120 * 1000,
    QUERY_TRIES = 3,
    LONGEST_QUERY_PAUSE_MS = 10 * 1000,
};

typedef struct {
    const mt_embedder *embedder;
    mt_embedding_task task;
    mt_http *http;
    const char *authorization;
    mt_bytes *texts; /* Those that are not empty. */
    size_t *starts;  /* Of each batch, and their end. */
    float *vectors;
} job;

/* Providers quote a key that they refuse, or parts of it. */
static void blot_key(mt_bytes key, mt_bytes reason, char *out)
{
    size_t part = MT_MIN(key.size, (size_t)TELLING_PART),
           shown = MT_MIN(reason.size, (size_t)LONGEST_REASON);
    for (size_t at = 0; at < shown; at++)
        out[at] = (char)(reason.data[at] ? reason.data[at] : ' ');
    for (size_t at = 0; part && at < shown && at + part <= reason.size; at++)
        if (memmem(key.data, key.size, reason.data + at, part))
            memset(out + at, '*', MT_MIN(part, shown - at));
    out[shown] = '\0';
}

static mt_code refusal(const job *j, const mt_http_reply *reply, int tries, mt_err *err)
{
    MT_TRY(mt_progress_step(j->task.progress, 0, err));
    char after[96] = "", shown[LONGEST_REASON + 1];
    if (reply->transient && *reply->retry_after)
        snprintf(after, sizeof after, " (try %d; Retry-After: %s)", tries, reply->retry_after);
    else if (reply->transient)
        snprintf(after, sizeof after, " (try %d)", tries);
    if (!reply->status || reply->too_large)
        return mt_fail(err, MT_EIO, "%s%s",
                       reply->too_large ? "the reply is too large" : reply->failure, after);
    mt_buffer reason = {0};
    mt_provider_reason(mt_buffer_bytes(&reply->body), &reason);
    blot_key(mt_text(j->embedder->key), mt_buffer_bytes(&reason), shown);
    mt_buffer_free(&reason);
    return mt_fail(err, reply->status == 401 || reply->status == 403 ? MT_ECREDENTIALS : MT_EIO,
                   "HTTP %ld%s: %s", reply->status, after, shown);
}

static mt_code ask(const job *j, const char *body, size_t count, float *out, mt_err *err)
{
    const mt_provider *provider = &j->embedder->provider;
    mt_http_request request = {"POST",
                               provider->url,
                               {"Content-Type: application/json", "Expect:", j->authorization},
                               body,
                               .body_limit = count * provider->dim * REPLY_BYTES_FOR_A_NUMBER +
                                             REPLY_BYTES_BESIDES};
    mt_http_patience patience = {j->task.queries ? QUERY_TRIES : MOST_TRIES,
                                 j->task.queries ? LONGEST_QUERY_PAUSE_MS : LONGEST_PAUSE_MS,
                                 j->task.progress};
    mt_http_reply reply = {0};
    int tries = 0;
    do
        mt_http_send(j->http, &request, &reply);
    while (mt_http_retry_within(j->http, &reply, ++tries, patience));
    mt_code rc = reply.status == 200 && !reply.too_large
                     ? mt_provider_read(provider, mt_buffer_bytes(&reply.body), count, out, err)
                     : refusal(j, &reply, tries, err);
    if (rc == MT_EIO && reply.status == 200 && reply.body.size &&
        memmem(reply.body.data, MT_MIN(reply.body.size, (size_t)LONGEST_REASON), "\"error\"", 7))
        rc = refusal(j, &reply, tries, err);
    mt_buffer_free(&reply.body);
    return rc ? mt_wrap(err, "%s", provider->url) : MT_OK;
}

static mt_code embed_batch(void *context, size_t batch, size_t lane, mt_err *err)
{
    (void)lane;
    const job *j = context;
    MT_TRY(mt_progress_step(j->task.progress, 0, err));
    const mt_provider *provider = &j->embedder->provider;
    size_t first = j->starts[batch], count = j->starts[batch + 1] - first,
           size = count * provider->dim * sizeof(float);
    float *vectors = j->vectors + first * provider->dim;
    mt_buffer said = {0}; /* What names the reply in the cache, which ends with the body. */
    mt_buffer_format(&said, "embeddings %s %s ", j->task.occasion ? j->task.occasion : "",
                     provider->url);
    size_t body = said.size;
    mt_provider_ask(provider, j->texts + first, count, j->task.queries, &said);

    mt_cache *cache = mt_access_cache(j->embedder->access);
    mt_digest name;
    mt_blob kept = {0};
    mt_code rc = mt_buffer_check(&said, err);
    bool named = !rc && j->task.occasion && mt_digest_of(mt_buffer_bytes(&said), &name);
    if (named && mt_cache_map(cache, name, size, &kept))
        memcpy(vectors, kept.data, size);
    else if (!rc && !(rc = ask(j, (const char *)said.data + body, count, vectors, err)) && named)
        mt_cache_keep(cache, name, (mt_bytes){(const uint8_t *)vectors, size});
    mt_blob_free(&kept);
    mt_buffer_free(&said);
    return rc;
}

/* Gives how many there are. */
static size_t cut_batches(const job *j, const mt_column *texts)
{
    size_t batches = 0, count = 0, bytes = 0;
    for (size_t row = 0; row < texts->rows; row++) {
        mt_bytes text = mt_column_bytes(texts, row);
        if (!text.size)
            continue;
        if (!batches || count - j->starts[batches - 1] == j->embedder->provider.batch_size ||
            bytes + text.size > BATCH_BYTES) {
            j->starts[batches++] = count;
            bytes = 0;
        }
        bytes += text.size;
        j->texts[count++] = text;
    }
    j->starts[batches] = count;
    return batches;
}

static mt_code embed(job *j, const mt_column *texts, mt_arena *arena, mt_column *out, mt_err *err)
{
    const mt_embedder *embedder = j->embedder;
    MT_TRY(mt_access_check(embedder->access, embedder->provider.url, err));
    MT_TRY(mt_access_http(embedder->access, &j->http, err));
    j->authorization = mt_is_blank(embedder->key)
                           ? NULL
                           : mt_arena_format(arena, "Authorization: Bearer %s", embedder->key);
    j->texts = MT_NEW(arena, mt_bytes, texts->rows);
    j->starts = MT_NEW(arena, size_t, texts->rows + 1);
    j->vectors = MT_NEW(arena, float, texts->rows * embedder->provider.dim);
    MT_TRY(mt_arena_check(arena, err));
    MT_TRY(mt_pool_run(j->task.pool, cut_batches(j, texts), embed_batch, j, err));
    const uint8_t *next = (const uint8_t *)j->vectors;
    for (size_t row = 0; row < texts->rows; row++) {
        bool embedded = mt_column_bytes(texts, row).size;
        if (!(embedded ? mt_column_add(out, (mt_bytes){next, out->width})
                       : mt_column_add_null(out)))
            return mt_out_of_memory(err);
        next += embedded ? out->width : 0;
    }
    return MT_OK;
}

mt_code mt_embed(const mt_embedder *embedder, mt_embedding_task task, const mt_column *texts,
                 mt_column *out, mt_err *err)
{
    mt_arena arena = {0};
    mt_code rc = embed(&(job){embedder, .task = task}, texts, &arena, out, err);
    mt_arena_release(&arena);
    return rc;
}
