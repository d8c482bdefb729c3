#include "store/store.h"

#include <inttypes.h>

mt_code mt_store_stat(mt_store *store, const char *address, mt_arena *arena, mt_object *out,
                      mt_err *err)
{
    return store->ops->stat(store, address, arena, out, err);
}

mt_code mt_store_read(mt_store *store, const mt_object *object, uint64_t offset, size_t size,
                      void *out, mt_err *err)
{
    if (offset > object->size || size > object->size - offset)
        return mt_fail(err, MT_ECORRUPT,
                       "%s: truncated: %zu bytes at %" PRIu64 " lie past its end at %" PRIu64,
                       object->address, size, offset, object->size);
    return store->ops->read(store, object, offset, size, out, err);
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
    mt_object object;
    MT_TRY(mt_store_stat(store, address, arena, &object, err));
    return mt_store_read_all(store, &object, limit, arena, out, err);
}

void mt_store_close(mt_store *store)
{
    if (store)
        store->ops->close(store);
}
