#include "store/store.h"

#include <inttypes.h>

mt_code mt_store_stat(mt_store *store, const char *address, mt_arena *arena, mt_object *out,
                      mt_err *err)
{
    return store->ops->stat(store, address, (mt_range){0}, arena, out, err);
}

mt_code mt_store_read_ranges(mt_store *store, const mt_object *object, const mt_range *ranges,
                             size_t count, void *out, mt_err *err)
{
    for (const mt_range *r = ranges; r < ranges + count; r++)
        if (r->offset > object->size || r->size > object->size - r->offset)
            return mt_fail(err, MT_ECORRUPT,
                           "%s: truncated: %zu bytes at %" PRIu64 " lie past its end at %" PRIu64,
                           object->address, r->size, r->offset, object->size);
    return store->ops->read_ranges(store, object, ranges, count, out, err);
}

mt_code mt_store_read(mt_store *store, const mt_object *object, uint64_t offset, size_t size,
                      void *out, mt_err *err)
{
    return mt_store_read_ranges(store, object, &(mt_range){offset, size}, 1, out, err);
}

mt_code mt_store_read_all(mt_store *store, const mt_object *object, uint64_t limit, mt_arena *arena,
                          mt_bytes *out, mt_err *err)
{
    if (object->size > limit)
        return mt_fail(err, MT_ETOOLARGE,
                       "%s: %" PRIu64 " bytes is over the limit of %" PRIu64 " for such a file",
                       object->address, object->size, limit);
    uint8_t *content = MT_NEW(arena, uint8_t, object->size);
    if (!content)
        return mt_out_of_memory(err);
    *out = (mt_bytes){content, object->size};
    return mt_store_read(store, object, 0, object->size, content, err);
}

mt_code mt_store_get(mt_store *store, const char *address, uint64_t limit, mt_arena *arena,
                     mt_bytes *out, mt_err *err)
{
    if (store->ops->get)
        return store->ops->get(store, address, limit, arena, out, err);
    mt_object object;
    MT_TRY(mt_store_stat(store, address, arena, &object, err));
    return mt_store_read_all(store, &object, limit, arena, out, err);
}

mt_code mt_listing_add(mt_listing *listing, const char *address, mt_bytes name, bool folder,
                       mt_arena *arena, mt_err *err)
{
    if (name.size && listing->count == MT_MAX_FILES)
        return mt_fail(err, MT_ETOOLARGE, "%s has more than %d files and folders", address,
                       MT_MAX_FILES);
    mt_listed *items =
        name.size ? mt_arena_grow(arena, listing->items, listing->count, sizeof *items) : NULL;
    if (items) {
        items[listing->count++] = (mt_listed){mt_arena_text(arena, name), folder};
        listing->items = items;
    }
    return mt_arena_check(arena, err);
}

mt_store *mt_store_share(mt_store *store)
{
    store->sharers++;
    return store;
}

void mt_store_close(mt_store *store)
{
    if (store && atomic_fetch_sub(&store->sharers, 1) == 0)
        store->ops->close(store);
}
