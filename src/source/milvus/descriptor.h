/* The Avro file that a snapshot keeps for each segment. */
#pragma once

#include "codec/manifest.h"

enum { MT_LEVEL_L0 = 1, MT_LEVEL_LAST = 3, MT_ALL_PARTITIONS = -1, MT_STORAGE_V2 = 2 };

typedef struct {
    int64_t segment_id, partition_id, level, storage_version;
    const char *channel;
    uint64_t rows; /* Before deletes. */
    uint64_t commit_time;
    /* What the descriptor itself lists, in a manifest's terms, with paths as recorded. Groups do
     * not name their columns. For a segment with a manifest all but the index files are summaries:
     * ignore them. */
    mt_manifest files;
    bool lists_deletes; /* The field is there, even if its list is empty. */
} mt_descriptor;

/* format_version is the snapshot's, which fixes the layout of the forms without a schema. */
mt_code mt_descriptor_decode(mt_bytes content, int64_t format_version, mt_arena *arena,
                             mt_descriptor *out, mt_err *err);
