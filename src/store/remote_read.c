/* Reads ranges of an object: from the cache where it has them, and the rest with as few requests
 * as their places allow, side by side. */
#include "base/text.h"
#include "store/remote.h"

/* Ranges this close share a request. Arrow puts a little metadata after each column chunk. */
enum { MERGED_GAP = 16 << 10 };

typedef struct {
    mt_range range;
    uint8_t *out;
} piece;

/* Neighbouring pieces that one request fetches. */
typedef struct {
    const piece *pieces;
    size_t count;
} run;

typedef struct {
    mt_remote *remote;
    const mt_object *object;
    mt_bucket_request request;
    run *runs;
} reading;

static uint64_t end_of(mt_range range)
{
    return range.offset + range.size;
}

/* Copies the body to the pieces, and drops what lies between them. */
static bool scatter(void *context, uint64_t position, mt_bytes body)
{
    const run *r = context;
    uint64_t start = r->pieces[0].range.offset + position, end = start + body.size;
    for (const piece *p = r->pieces; p < r->pieces + r->count && p->range.offset < end; p++) {
        uint64_t from = MT_MAX(start, p->range.offset), to = MT_MIN(end, end_of(p->range));
        if (from < to)
            memcpy(p->out + (from - p->range.offset), body.data + (from - start), to - from);
    }
    return end <= end_of(r->pieces[r->count - 1].range);
}

static mt_code fetch_run(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const reading *all = context;
    const mt_object *object = all->object;
    run *r = &all->runs[index];
    mt_bucket_request request = all->request;
    request.etag = object->etag;
    request.range.offset = r->pieces[0].range.offset;
    request.range.size = end_of(r->pieces[r->count - 1].range) - request.range.offset;

    mt_http_reply reply = {0};
    mt_code rc = mt_bucket_get(&all->remote->bucket, &request,
                               (mt_http_request){.take = scatter, .context = r}, &reply, err);
    mt_buffer_free(&reply.body);
    MT_TRY(rc);
    /* Not every server honours If-Match and Range, so the reply itself must show both. */
    uint64_t offset, total;
    if (reply.status == 416 || strcmp(reply.etag, object->etag) != 0)
        return mt_fail(err, MT_ECORRUPT, "%s: " MT_OBJECT_CHANGED, object->address);
    if (!mt_reply_extent(&reply, &offset, &total) || offset != request.range.offset ||
        total != object->size || reply.received != request.range.size)
        return mt_fail(err, MT_EIO, "%s: the store sent other bytes than those asked for",
                       object->address);
    for (size_t i = 0; !object->read_once && i < r->count; i++)
        mt_cache_put(all->remote->cache, object, r->pieces[i].range, r->pieces[i].out);
    return MT_OK;
}

mt_code mt_remote_read_ranges(mt_store *store, const mt_object *object, const mt_range *ranges,
                              size_t count, void *out, mt_err *err)
{
    reading all = {.remote = (mt_remote *)store, .object = object};
    MT_TRY(mt_remote_request(all.remote, object->address, &all.request, err));
    mt_arena scratch = {0};
    piece *missing = MT_NEW(&scratch, piece, count);
    all.runs = MT_NEW(&scratch, run, count);
    size_t run_count = 0;
    uint8_t *next = out;
    for (size_t i = 0; missing && all.runs && i < count; next += ranges[i++].size) {
        if (!ranges[i].size || mt_cache_get(all.remote->cache, object, ranges[i], next))
            continue;
        if (!run_count || ranges[i].offset - end_of(missing[-1].range) > MERGED_GAP)
            all.runs[run_count++].pieces = missing;
        *missing++ = (piece){ranges[i], next};
        all.runs[run_count - 1].count++;
    }
    mt_code rc = scratch.failed ? mt_out_of_memory(err)
                                : mt_pool_run(store->readers, run_count, fetch_run, &all, err);
    mt_arena_release(&scratch);
    return rc;
}
