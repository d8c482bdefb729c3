/* A bounded cache on disk, which processes may share: of byte ranges of remote objects, and of what
 * was made from objects.
 *
 * An entry is named by all that it was made from, the objects' addresses, sizes and ETags among
 * that. So it can be found only by a reader that has had their present versions from the store
 * itself, with its own credentials. It carries a checksum, and a damaged one is a miss. Nothing
 * here can fail a read, and all of it is thread-safe. */
#pragma once

#include <stdatomic.h>

#include "store/store.h"

typedef struct {
    const char *folder; /* NULL for no cache. */
    uint64_t limit;
    atomic_bool warned;
    atomic_size_t open_files;
    atomic_uint_least64_t hits, misses;
} mt_cache;

/* A strong hash, so that nobody can craft an object whose entries stand for another's. */
typedef struct {
    uint8_t bytes[32];
} mt_digest;

bool mt_digest_of(mt_bytes bytes, mt_digest *out);

/* On a miss, `out` may have been written to. */
bool mt_cache_get(mt_cache *cache, const mt_object *object, mt_range range, void *out);
void mt_cache_put(mt_cache *cache, const mt_object *object, mt_range range, const void *data);

/* Bytes from malloc, or an entry's, which are read-only and aligned to a cache line. */
typedef struct {
    uint8_t *data;
    size_t size;
    bool mapped;
} mt_blob;

/* Maps an entry, which must have that size unless it is 0. */
bool mt_cache_map(mt_cache *cache, mt_digest name, size_t size, mt_blob *out);
bool mt_cache_admits(const mt_cache *cache, uint64_t size);
void mt_cache_keep(mt_cache *cache, mt_digest name, mt_bytes bytes);
void mt_blob_free(mt_blob *blob);
