/* External formats: an address goes in, and a schema and fragments come out. Nothing after this
 * layer knows which format it is reading. */
#pragma once

#include "base/pool.h"
#include "codec/manifest.h"
#include "mtable/info.h"

/* A segment's offsets and virtual keys have 32 bits for the row. */
#define MT_MAX_FRAGMENT_ROWS UINT32_MAX

/* What hides a fragment's rows, deletes aside. */
typedef struct {
    uint64_t commit_time;    /* Unless 0, it stands for every row's own timestamp. */
    uint64_t expired_before; /* Rows with a smaller timestamp have expired. */
    int64_t ttl_field_id;    /* Unless 0, a Timestamptz field that holds each row's expiry, */
    int64_t ttl_now;         /* which is judged at these UTC microseconds. */
} mt_row_rules;

/* Rows that become one segment. Every address is absolute, and every object's version is known. */
typedef struct {
    const char *path;      /* Where the rows are, whatever deletes are added to them. */
    const char *partition; /* The name, where the source has one. */
    uint64_t rows;
    mt_manifest files;      /* Its delete logs apply to this fragment alone. */
    bool match_by_field_id; /* The files' column names mean nothing. */
    mt_row_rules rules;
    const size_t *overlays; /* Which of the source's overlays apply, in ascending order. */
    size_t overlay_count;
} mt_fragment;

typedef struct {
    const char *field;
    const char *name;
    mt_pairs params;
} mt_source_index;

typedef struct {
    /* From describe. */
    mt_schema schema;
    mt_pairs properties;
    mt_pairs facts; /* For people: the snapshot's name, time and so on. */
    const mt_source_index *indexes;
    size_t index_count;

    /* From explore as well. */
    mt_fragment *fragments;
    size_t fragment_count;
    mt_delete_log *overlays; /* Delete logs that several fragments may share. */
    size_t overlay_count;
    mt_partition_info *partitions;
    size_t partition_count;
} mt_source;

/* Lets exploring go on past damage. What is damaged is then left out, or left as it was recorded.
 */
typedef struct {
    /* Gives MT_OK to go on. Thread-safe. */
    mt_code (*note)(void *context, const char *file, mt_err *err);
    void *context;
    bool all_files; /* Also looks for those that mtable never reads. */
} mt_source_audit;

typedef struct {
    const struct mt_format *format;
    mt_store *store;
    mt_pool *pool;
    const char *address;
    bool mirror; /* A mirror also reads what Milvus's external collections refuse. */
    const mt_source_audit *audit; /* May be NULL. */
} mt_source_request;

/* For a failure to read the file. */
static inline mt_code mt_source_forgive(const mt_source_request *request, const char *file,
                                        mt_err *err)
{
    return request->audit ? request->audit->note(request->audit->context, file, err)
                          : mt_failure_code(err);
}

/* Results live in the arena. */
typedef struct mt_format {
    const char *name;
    /* Reads no more than the schema needs. */
    mt_code (*describe)(const mt_source_request *, mt_arena *, mt_source *out, mt_err *);
    /* Reads no column data. */
    mt_code (*explore)(const mt_source_request *, mt_arena *, mt_source *out, mt_err *);
    /* The folder that holds all of the source's files. */
    mt_code (*root)(mt_store *, const char *address, mt_arena *, const char **out, mt_err *);
    /* The sources under the folder that the request names. */
    mt_code (*list)(const mt_source_request *, bool with_rows, mt_arena *, mt_snapshot_list *out,
                    mt_err *);
} mt_format;

extern const mt_format mt_milvus_table_format;
