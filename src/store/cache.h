/* A bounded cache on disk of byte ranges of remote objects, which processes may share.
 *
 * An entry is named by the object's address, size and ETag and by the range. So it can be found
 * only by a reader that has had the object's present version from the store itself, with its own
 * credentials. It carries a checksum, and a damaged one is a miss. Nothing here can fail a read. */
#pragma once

#include <stdatomic.h>

#include "store/store.h"

typedef struct {
    const char *folder; /* NULL for no cache. */
    uint64_t limit;
    atomic_bool warned;
} mt_cache;

/* Both are thread-safe. On a miss, `out` may have been written to. */
bool mt_cache_get(mt_cache *cache, const mt_object *object, mt_range range, void *out);
void mt_cache_put(mt_cache *cache, const mt_object *object, mt_range range, const void *data);
