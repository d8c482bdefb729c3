/* A snapshot records its files by their keys at the time it was taken. This maps those keys to
 * where the files are now, by comparing where the metadata was with where it is. */
#pragma once

#include "store/store.h"

typedef struct {
    const char *old_root; /* Of the recorded keys. */
    const char
        *new_root; /* What stands for old_root now. No file of the snapshot lies outside it. */
} mt_relocation;

/* first_descriptor is a recorded descriptor path, or NULL for a snapshot without segments. */
mt_code mt_relocation_find(mt_store *store, const char *metadata_address,
                           const char *first_descriptor, mt_arena *arena, mt_relocation *out,
                           mt_err *err);

/* Locates a recorded path. Unless it is absolute, it is relative to the recorded `folder`. */
mt_code mt_relocate(const mt_relocation *relocation, const char *folder, const char *path,
                    mt_arena *arena, const char **out, mt_err *err);
