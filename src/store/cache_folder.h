/* The files of the cache. Nothing here can fail a read. */
#pragma once

#include <limits.h>

#include "store/cache.h"

typedef struct {
    char path[PATH_MAX];
    uint64_t seed; /* Ties checksums to the name. */
} mt_entry_name;

/* False if there is no cache. */
bool mt_entry_name_of(const mt_cache *cache, mt_digest digest, mt_entry_name *out);

/* Gives a descriptor or -1. While it, or a mapping of it, is open, the entry is not evicted. */
int mt_entry_open(const mt_entry_name *name);

/* An entry that is being written, under another name. */
typedef struct {
    char path[PATH_MAX + 8];
    int fd;
} mt_entry_draft;

/* Creates it at that size, if the cache has or can make room. */
bool mt_entry_begin(mt_cache *cache, const mt_entry_name *name, uint64_t size, mt_entry_draft *out);

/* Gives it its name if it was written, and removes it if not. Leaves the descriptor open. */
bool mt_entry_end(mt_cache *cache, const mt_entry_name *name, const mt_entry_draft *draft,
                  bool written);
