/* What the catalog stores. */
#pragma once

#include "mtable/info.h"

typedef struct {
    mt_collection_info info; /* First, so that a pointer to it is one to the record. */
    int64_t database_id;
    mt_schema source_schema; /* As of the last create or refresh; start-up needs no source. */
    const char *spec;        /* With its secrets. */
    mt_pairs row_sizes;      /* Sampled bytes in a row, by field ID, for fields that vary. */
    mt_pairs function_keys;  /* By the function's name. */
    bool loaded;
    bool by_operator; /* The source and spec come from the command line, not from a client. */
} mt_collection_record;

/* Identities are hashes, in hexadecimal, of everything that the thing was made from. */
enum { MT_IDENTITY_SIZE = 33 };

typedef struct {
    int64_t id;
    uint64_t rows;
    int64_t manifest_version;
    int64_t delete_log_id; /* Of its log of hidden virtual keys; 0 for none. */
    char fragment[MT_IDENTITY_SIZE];
    char visibility[MT_IDENTITY_SIZE]; /* Its deletes, TTL cut-off and commit time. */
} mt_segment_record;

/* Our copy of a delete log that segments share. */
typedef struct {
    int64_t id;
    char origin[MT_IDENTITY_SIZE];
} mt_overlay_record;

typedef struct {
    mt_segment_record *segments;
    size_t segment_count;
    mt_overlay_record *overlays;
    size_t overlay_count;
} mt_contents;
