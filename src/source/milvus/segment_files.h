/* Finds the files of one source segment, through its descriptor and its manifest. */
#pragma once

#include "source/milvus/descriptor.h"
#include "source/milvus/metadata.h"
#include "source/milvus/relocation.h"

typedef struct {
    const mt_source_request *request;
    const mt_snapshot *snapshot;
    mt_relocation relocation;
} mt_snapshot_place;

typedef struct {
    mt_descriptor descriptor;
    /* Its path, rows and files. An L0 segment has only delete logs, and an empty one nothing. */
    mt_fragment fragment;
    const char *manifest; /* Its address, once it is known. */
} mt_source_segment;

/* Thread-safe, given an arena for each thread. Under an audit, what cannot be read is left blank.
 */
mt_code mt_source_segment_find(const mt_snapshot_place *place, const char *descriptor_path,
                               mt_arena *arena, mt_source_segment *out, mt_err *err);

mt_code mt_descriptor_read(const mt_snapshot_place *place, const char *path, mt_arena *arena,
                           mt_descriptor *out, mt_err *err);
