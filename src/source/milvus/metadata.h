/* A snapshot's metadata JSON. */
#pragma once

#include "source/source.h"

typedef struct {
    int64_t segment_id;
    int64_t version;
    const char *base_path;
} mt_manifest_pointer;

/* Paths are as recorded; see relocation.h. */
typedef struct {
    mt_source source; /* Without fragments, and so without rows in its partitions. */
    int64_t format_version;
    uint64_t create_time;
    const char *database;
    mt_names descriptors;           /* Of every segment, L0 included. */
    mt_manifest_pointer *manifests; /* Of the StorageV3 segments, by ascending segment ID. */
    size_t manifest_count;
    int64_t *segment_ids; /* Ascending. Some writers leave them out. */
    size_t segment_id_count;
} mt_snapshot;

/* Refuses encrypted snapshots and those of external collections. */
mt_code mt_snapshot_decode(mt_bytes content, mt_arena *arena, mt_snapshot *out, mt_err *err);

mt_code mt_snapshot_read(const mt_source_request *request, mt_arena *arena, mt_snapshot *out,
                         mt_err *err);

/* NULL if the segment has no manifest. */
const mt_manifest_pointer *mt_snapshot_manifest(const mt_snapshot *snapshot, int64_t segment_id);
