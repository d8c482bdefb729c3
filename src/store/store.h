/* Where bytes live. A source's store is only read; the data directory's is also written.
 *
 * Every call is thread-safe. Errors name the address. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/pool.h"

#define MT_OBJECT_CHANGED "it was replaced since the collection was refreshed or the command began"

/* One version of one file. */
typedef struct {
    const char *address;
    const char *etag; /* Changes when the content does. */
    uint64_t size;
    bool read_once; /* What is read of it need not be cached. */
} mt_object;

typedef struct {
    uint64_t offset;
    size_t size;
} mt_range;

typedef struct {
    const char *name;
    bool folder;
} mt_listed;

enum { MT_MAX_FILES = 500000 }; /* In one listing, under a folder, or of a table. */

/* What lies directly in a folder. Starts as {0}. */
typedef struct {
    mt_listed *items;
    size_t count;
} mt_listing;

/* An implementation embeds this struct first. */
typedef struct mt_store {
    const struct mt_store_ops *ops;
    atomic_int sharers; /* Its users, less one. */
    size_t tasks;       /* For whoever rations reading, under a lock of theirs. */
    mt_pool *readers;   /* Set if reads mostly wait, so that many should be under way. */
} mt_store;

struct mt_store_ops {
    /* `ahead` is what will be read next, if known: one request may serve both. */
    mt_code (*stat)(mt_store *, const char *address, mt_range ahead, mt_arena *, mt_object *out,
                    mt_err *);
    /* The ranges lie within the object. Fails if the object is no longer that version. */
    mt_code (*read_ranges)(mt_store *, const mt_object *, const mt_range *, size_t count, void *out,
                           mt_err *);
    /* Optional: see mt_store_get. */
    mt_code (*get)(mt_store *, const char *address, uint64_t limit, mt_arena *, mt_bytes *out,
                   mt_err *);
    mt_code (*list)(mt_store *, const char *folder, mt_arena *, mt_listing *out, mt_err *);
    /* The one name of an address that may have several, as a path does through links. */
    mt_code (*resolve)(mt_store *, const char *address, mt_arena *, const char **out, mt_err *);
    /* For a source's store: how a library of others reaches an address that is allowed. */
    mt_code (*hand_over)(mt_store *, const char *address, mt_arena *, const char **url,
                         mt_pairs *settings, mt_err *);
    /* Durable on return. The file is not yet in use, so a failure may leave part of it. */
    mt_code (*put)(mt_store *, const char *address, mt_bytes content, mt_err *);
    /* Removes every file under the folder for which keep is false, and folders left empty. A folder
     * is offered with a final slash, and is passed over if it is to be kept. */
    mt_code (*sweep)(mt_store *, const char *folder, bool (*keep)(void *, const char *address),
                     void *context, mt_err *);
    void (*close)(mt_store *);
};

mt_code mt_store_stat(mt_store *store, const char *address, mt_arena *arena, mt_object *out,
                      mt_err *err);

/* Reads exactly size bytes. A range past the object's end is MT_ECORRUPT. */
mt_code mt_store_read(mt_store *store, const mt_object *object, uint64_t offset, size_t size,
                      void *out, mt_err *err);

/* Reads each range, and puts their bytes one after another. */
mt_code mt_store_read_ranges(mt_store *store, const mt_object *object, const mt_range *ranges,
                             size_t count, void *out, mt_err *err);

/* Reads a whole object into the arena, unless it is larger than limit. */
mt_code mt_store_read_all(mt_store *store, const mt_object *object, uint64_t limit, mt_arena *arena,
                          mt_bytes *out, mt_err *err);

/* mt_store_stat and mt_store_read_all in one. */
mt_code mt_store_get(mt_store *store, const char *address, uint64_t limit, mt_arena *arena,
                     mt_bytes *out, mt_err *err);

/* For implementations of list, whose folder is at the address. Passes over an empty name. */
mt_code mt_listing_add(mt_listing *listing, const char *address, mt_bytes name, bool folder,
                       mt_arena *arena, mt_err *err);

/* The threads for tasks that read from the store. */
static inline mt_pool *mt_store_pool(const mt_store *store, mt_pool *processors)
{
    return store->readers ? store->readers : processors;
}

/* Each user closes a shared store. Closing accepts NULL. */
mt_store *mt_store_share(mt_store *store);
void mt_store_close(mt_store *store);

/* Reads local files by absolute path, but only those that, with links followed, lie under one of
 * the allowed folders. */
mt_code mt_local_store_open(mt_names allowed, mt_store **out, mt_err *err);

/* Allows one more folder. Not thread-safe. */
mt_code mt_local_store_allow(mt_store *store, const char *folder, mt_err *err);

/* Reads and writes files by paths relative to a folder that mtable owns. */
mt_code mt_folder_store_open(const char *folder, mt_store **out, mt_err *err);

/* Like a folder store, but gone when closed. */
mt_code mt_memory_store_open(mt_store **out, mt_err *err);
