/* <folder>/ranges/<SHA-256> holds a checksum and then the bytes. It is written under another name
 * and renamed, without a sync: the checksum covers a crash.
 *
 * <folder>/size holds how much that takes. A writer locks it, counts its entry in, and creates the
 * file at full size before it unlocks, so the count is never too low. When the cache is full, the
 * writer counts afresh and removes the entries that have been unused for longest. */
#include "store/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "store/file.h"

enum { BLOCK_SIZE = 4096, NAME_SIZE = 80 };

typedef struct {
    char path[PATH_MAX];
    uint64_t seed; /* Ties the checksum to the name. */
} entry_name;

typedef struct {
    struct timespec used;
    uint64_t size;
    char name[NAME_SIZE];
} listed_entry;

/* A strong hash, so that nobody can craft an object whose entries stand for another's. */
static bool name_entry(const mt_cache *cache, const mt_object *object, mt_range range,
                       entry_name *out)
{
    mt_buffer key = {0};
    mt_buffer_format(&key, "%s%c%s%c", object->address, 0, object->etag, 0);
    mt_buffer_add(&key, (uint64_t[]){object->size, range.offset, range.size}, 3 * sizeof(uint64_t));
    uint8_t digest[SHA256_DIGEST_LENGTH];
    bool named = cache->folder && !key.failed && SHA256(key.data, key.size, digest) &&
                 strlen(cache->folder) < PATH_MAX - 2 * NAME_SIZE;
    mt_buffer_free(&key);
    if (!named)
        return false;
    int length = snprintf(out->path, sizeof out->path, "%s/ranges/", cache->folder);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(out->path + length + 2 * i, 3, "%02x", digest[i]);
    memcpy(&out->seed, digest, sizeof out->seed);
    return true;
}

bool mt_cache_get(mt_cache *cache, const mt_object *object, mt_range range, void *out)
{
    entry_name name;
    int fd = name_entry(cache, object, range, &name)
                 ? open(name.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return false;
    uint64_t checksum;
    bool whole = readv(fd, (struct iovec[]){{&checksum, sizeof checksum}, {out, range.size}}, 2) ==
                     (ssize_t)(sizeof checksum + range.size) &&
                 checksum == XXH3_64bits_withSeed(out, range.size, name.seed);
    if (whole)
        futimens(fd, NULL);
    close(fd);
    return whole;
}

static uint64_t on_disk(uint64_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static int compare_ages(const void *a, const void *b)
{
    const struct timespec *x = &((const listed_entry *)a)->used,
                          *y = &((const listed_entry *)b)->used;
    return x->tv_sec != y->tv_sec ? MT_ORDER(x->tv_sec, y->tv_sec)
                                  : MT_ORDER(x->tv_nsec, y->tv_nsec);
}

/* Removes the oldest entries until at most `goal` is left, and sets what is. */
static bool trim(const char *ranges, uint64_t goal, uint64_t *total)
{
    DIR *listing = opendir(ranges);
    if (!listing)
        return false;
    mt_buffer list = {0};
    *total = 0;
    for (const struct dirent *found; (found = readdir(listing));) {
        struct stat status;
        if (strlen(found->d_name) >= NAME_SIZE ||
            fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode))
            continue;
        listed_entry entry = {status.st_mtim, on_disk((uint64_t)status.st_size), {0}};
        memcpy(entry.name, found->d_name, strlen(found->d_name));
        mt_buffer_add(&list, &entry, sizeof entry);
        *total += entry.size;
    }
    listed_entry *entries = (listed_entry *)list.data;
    size_t count = list.size / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, compare_ages);
    for (size_t i = 0; i<count && * total> goal; i++)
        if (unlinkat(dirfd(listing), entries[i].name, 0) == 0)
            *total -= entries[i].size;
    mt_buffer_free(&list);
    closedir(listing);
    return true;
}

/* Creates a temporary file of that size, once the cache has room for it. Gives -1 on failure. */
static int reserve(const mt_cache *cache, uint64_t size, char *temporary)
{
    char ranges[PATH_MAX], ledger[PATH_MAX];
    snprintf(ranges, sizeof ranges, "%s/ranges", cache->folder);
    snprintf(ledger, sizeof ledger, "%s/size", cache->folder);
    int lock = mt_file_make_folders(ranges, &(mt_err){0})
                   ? -1
                   : open(ledger, O_RDWR | O_CREAT | O_CLOEXEC, 0600),
        fd = -1;
    if (lock < 0)
        return -1;
    uint64_t count[2]; /* The total, and its complement to show that it is undamaged. */
    bool ready = flock(lock, LOCK_EX) == 0;
    bool known =
        ready && pread(lock, count, sizeof count, 0) == sizeof count && count[0] == ~count[1];
    if (ready && (!known || count[0] > cache->limit - on_disk(size)))
        ready = trim(ranges, cache->limit / 8 * 7 - on_disk(size), &count[0]);
    if (ready) {
        count[1] = ~(count[0] += on_disk(size));
        if (pwrite(lock, count, sizeof count, 0) == sizeof count &&
            (fd = mkostemp(temporary, O_CLOEXEC)) >= 0 && ftruncate(fd, (off_t)size)) {
            unlink(temporary);
            close(fd);
            fd = -1;
        }
    }
    int error = errno;
    close(lock);
    errno = error;
    return fd;
}

void mt_cache_put(mt_cache *cache, const mt_object *object, mt_range range, const void *data)
{
    entry_name name;
    uint64_t size = sizeof name.seed + range.size;
    if (on_disk(size) > cache->limit / 2 || !name_entry(cache, object, range, &name))
        return;
    char temporary[PATH_MAX + 8];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", name.path);
    uint64_t checksum = XXH3_64bits_withSeed(data, range.size, name.seed);
    int fd = reserve(cache, size, temporary);
    errno = fd < 0 ? errno : ENOSPC; /* A short write sets none. */
    bool written =
        fd >= 0 &&
        writev(fd, (struct iovec[]){{&checksum, sizeof checksum}, {(void *)data, range.size}}, 2) ==
            (ssize_t)size;
    if (!written && !atomic_exchange(&cache->warned, true))
        mt_log(MT_LOG_WARNING, "cannot write to the cache in %s: %s", cache->folder,
               strerror(errno));
    if (fd >= 0 && (close(fd) || !written || rename(temporary, name.path)))
        unlink(temporary);
}
