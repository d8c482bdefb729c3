/* <folder>/entries/<SHA-256> is written under another name and renamed, without a sync: checksums
 * cover a crash. Whoever has one open holds a shared lock on it.
 *
 * <folder>/size holds how much they take. A writer locks it, counts its entry in, and creates the
 * file at full size before it unlocks, so the count is never too low. When the cache is full, the
 * writer counts afresh and removes the entries that have been unused for longest. */
#include "store/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "store/file.h"

enum { BLOCK_SIZE = 4096, NAME_SIZE = 80 };

typedef struct {
    struct timespec used;
    uint64_t size;
    char name[NAME_SIZE];
} listed_entry;

bool mt_entry_name_of(const mt_cache *cache, mt_digest digest, mt_entry_name *out)
{
    if (!cache->folder || strlen(cache->folder) >= PATH_MAX - 2 * NAME_SIZE)
        return false;
    int length = snprintf(out->path, sizeof out->path, "%s/entries/", cache->folder);
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        snprintf(out->path + length + 2 * i, 3, "%02x", digest.bytes[i]);
    memcpy(&out->seed, digest.bytes, sizeof out->seed);
    return true;
}

int mt_entry_open(const mt_entry_name *name)
{
    int fd = open(name->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        flock(fd, LOCK_SH);
        futimens(fd, NULL);
    }
    return fd;
}

/* Removing an entry that is open would free no space. */
static bool evict(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool removed = (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0) && unlinkat(folder, name, 0) == 0;
    if (fd >= 0)
        close(fd);
    return removed;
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
static bool trim(const char *entries, uint64_t goal, uint64_t *total)
{
    DIR *listing = opendir(entries);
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
    listed_entry *listed = (listed_entry *)list.data;
    size_t count = list.size / sizeof *listed;
    if (count)
        qsort(listed, count, sizeof *listed, compare_ages);
    for (size_t i = 0; goal < *total && i < count; i++)
        if (evict(dirfd(listing), listed[i].name))
            *total -= listed[i].size;
    mt_buffer_free(&list);
    closedir(listing);
    return true;
}

/* Creates a temporary file of that size, once the cache has room for it. Gives -1 on failure, and
 * an errno of 0 if it is full of entries in use. */
static int reserve(const mt_cache *cache, uint64_t size, char *temporary)
{
    char entries[PATH_MAX], ledger[PATH_MAX];
    snprintf(entries, sizeof entries, "%s/entries", cache->folder);
    snprintf(ledger, sizeof ledger, "%s/size", cache->folder);
    int lock = mt_file_make_folders(entries, &(mt_err){0})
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
        ready = trim(entries, cache->limit / 8 * 7 - on_disk(size), &count[0]);
    if (ready && count[0] > cache->limit - on_disk(size)) {
        errno = 0;
    } else if (ready) {
        count[1] = ~(count[0] += on_disk(size));
        if (pwrite(lock, count, sizeof count, 0) == sizeof count &&
            (fd = mkostemp(temporary, O_CLOEXEC)) >= 0 &&
            (flock(fd, LOCK_SH) || ftruncate(fd, (off_t)size))) {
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

static void warn(mt_cache *cache)
{
    if (!atomic_exchange(&cache->warned, true))
        mt_log(MT_LOG_WARNING, "cannot write to the cache in %s: %s", cache->folder,
               strerror(errno));
}

bool mt_cache_admits(const mt_cache *cache, uint64_t size)
{
    return on_disk(size) <= cache->limit / 2;
}

bool mt_entry_begin(mt_cache *cache, const mt_entry_name *name, uint64_t size, mt_entry_draft *out)
{
    if (!mt_cache_admits(cache, size))
        return false;
    snprintf(out->path, sizeof out->path, "%s.XXXXXX", name->path);
    if ((out->fd = reserve(cache, size, out->path)) < 0 && errno)
        warn(cache);
    return out->fd >= 0;
}

bool mt_entry_end(mt_cache *cache, const mt_entry_name *name, const mt_entry_draft *draft,
                  bool written)
{
    if (written && rename(draft->path, name->path) == 0)
        return true;
    if (errno)
        warn(cache);
    unlink(draft->path);
    return false;
}
