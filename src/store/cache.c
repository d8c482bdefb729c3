/* An entry is a checksum, padded to a cache line, and then the bytes. */
#include "store/cache.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "store/cache_folder.h"
#include "store/file.h"

typedef struct {
    uint64_t checksum, padding[7];
} header;

bool mt_digest_of(mt_bytes bytes, mt_digest *out)
{
    return SHA256(bytes.data, bytes.size, out->bytes);
}

static bool name_range(const mt_cache *cache, const mt_object *object, mt_range range,
                       mt_digest *out)
{
    mt_buffer key = {0};
    mt_buffer_format(&key, "range%c%s%c%s%c", 0, object->address, 0, object->etag, 0);
    mt_buffer_add(&key, (uint64_t[]){object->size, range.offset, range.size}, 3 * sizeof(uint64_t));
    bool named = cache->folder && !key.failed && mt_digest_of(mt_buffer_bytes(&key), out);
    mt_buffer_free(&key);
    return named;
}

static bool tally(mt_cache *cache, bool hit)
{
    if (cache->folder)
        ++*(hit ? &cache->hits : &cache->misses);
    return hit;
}

bool mt_cache_get(mt_cache *cache, const mt_object *object, mt_range range, void *out)
{
    mt_digest digest;
    mt_entry_name name;
    int fd = name_range(cache, object, range, &digest) && mt_entry_name_of(cache, digest, &name)
                 ? mt_entry_open(&name)
                 : -1;
    if (fd < 0)
        return tally(cache, false);
    header head;
    bool whole = readv(fd, (struct iovec[]){{&head, sizeof head}, {out, range.size}}, 2) ==
                     (ssize_t)(sizeof head + range.size) &&
                 head.checksum == XXH3_64bits_withSeed(out, range.size, name.seed);
    close(fd);
    return tally(cache, whole);
}

void mt_cache_put(mt_cache *cache, const mt_object *object, mt_range range, const void *data)
{
    mt_digest digest;
    if (name_range(cache, object, range, &digest))
        mt_cache_keep(cache, digest, (mt_bytes){data, range.size});
}

void mt_cache_keep(mt_cache *cache, mt_digest digest, mt_bytes bytes)
{
    mt_entry_name name;
    mt_entry_draft draft;
    if (!mt_entry_name_of(cache, digest, &name) ||
        !mt_entry_begin(cache, &name, sizeof(header) + bytes.size, &draft))
        return;
    header head = {.checksum = XXH3_64bits_withSeed(bytes.data, bytes.size, name.seed)};
    bool written = mt_file_write_at(draft.fd, (mt_bytes){(const uint8_t *)&head, sizeof head}, 0) &&
                   mt_file_write_at(draft.fd, bytes, sizeof head);
    mt_entry_end(cache, &name, &draft, written);
    close(draft.fd);
}

bool mt_cache_map(mt_cache *cache, mt_digest digest, size_t size, mt_blob *out)
{
    mt_entry_name name;
    int fd = mt_entry_name_of(cache, digest, &name) ? mt_entry_open(&name) : -1;
    if (fd < 0)
        return tally(cache, false);
    struct stat status;
    bool fits = fstat(fd, &status) == 0 && (size_t)status.st_size > sizeof(header) &&
                (!size || (size_t)status.st_size == sizeof(header) + size);
    header *head =
        fits ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0)
             : MAP_FAILED;
    close(fd);
    if (head == MAP_FAILED)
        return tally(cache, false);
    *out = (mt_blob){(uint8_t *)(head + 1), (size_t)status.st_size - sizeof *head, true};
    if (head->checksum != XXH3_64bits_withSeed(out->data, out->size, name.seed))
        mt_blob_free(out);
    return tally(cache, out->data);
}

void mt_blob_free(mt_blob *blob)
{
    if (blob->mapped)
        munmap(blob->data - sizeof(header), blob->size + sizeof(header));
    else
        free(blob->data);
    *blob = (mt_blob){0};
}
