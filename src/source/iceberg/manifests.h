/* An Iceberg snapshot's manifest list, and the live files in its manifests. */
#pragma once

#include "source/iceberg/metadata.h"

typedef struct {
    const char *path;
    const mt_iceberg_spec *spec;
    int64_t sequence;
    int64_t live_files; /* -1 if it is not recorded. */
} mt_iceberg_manifest;

/* The numbers are Iceberg's. */
typedef enum { MT_ICEBERG_DATA, MT_ICEBERG_POSITIONS, MT_ICEBERG_EQUALITY } mt_iceberg_content;

typedef struct {
    mt_iceberg_content content;
    const char *path;
    mt_group_file file; /* Its rows and constants. */
    int64_t sequence;
    const char *partition; /* The same for files of one spec and one partition. */
    bool partitioned;
    const char *target;      /* The only data file that its positions name, or "". */
    const int64_t *equal_on; /* Field IDs. */
    size_t equal_count;
} mt_iceberg_entry;

mt_code mt_iceberg_list_decode(const mt_iceberg *table, mt_bytes content, mt_arena *arena,
                               mt_iceberg_manifest **out, size_t *count, mt_err *err);

/* Adds to the entries that the snapshot has, whose limit is checked before any is decoded. */
mt_code mt_iceberg_manifest_decode(const mt_iceberg *table, const mt_iceberg_manifest *manifest,
                                   mt_bytes content, atomic_size_t *entries, mt_arena *arena,
                                   mt_iceberg_entry **out, size_t *count, mt_err *err);
