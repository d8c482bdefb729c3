#include "source/milvus/descriptor.h"

#include <inttypes.h>

#include "codec/avro.h"
#include "codec/avro_text.h"

enum { FIRST_CONTAINER_VERSION = 6 };

/* clang-format off */
#define LONG(name) AVRO_THEN(name, AVRO_LONG)
#define STRING(name) AVRO_THEN(name, AVRO_STRING)
#define FIELD_BINLOGS(name) AVRO_THEN(name, AVRO_ARRAY(AVRO_NAMED("FieldBinlog")))
#define STATS(name, record, end) AVRO_THEN(name, AVRO_ARRAY(AVRO_RECORD(record "Entry",           \
    AVRO_FIRST("field_id", AVRO_LONG)                                                             \
    AVRO_THEN("stats", AVRO_RECORD(record,                                                        \
        AVRO_FIRST("field_id", AVRO_LONG) LONG("version")                                         \
        AVRO_THEN("files", AVRO_ARRAY(AVRO_STRING))                                               \
        LONG("log_size") LONG("memory_size") LONG("build_id") end)))))

/* The schema of the raw forms, in pieces, each with the format version that added it. */
static const struct {
    int64_t since;
    const char *text;
} pieces[] = {
    {0, "{\"type\":\"record\",\"name\":\"ManifestEntry\",\"fields\":["
        AVRO_FIRST("segment_id", AVRO_LONG) LONG("partition_id") LONG("segment_level")
        STRING("channel_name") LONG("num_of_rows")
        AVRO_THEN("start_position", AVRO_RECORD("Position",
            AVRO_FIRST("channel_name", AVRO_STRING) AVRO_THEN("msg_id", AVRO_BYTES)
            STRING("msg_group") LONG("timestamp")))
        AVRO_THEN("dml_position", AVRO_NAMED("Position"))
        LONG("storage_version") AVRO_THEN("is_sorted", AVRO_BOOLEAN)},
    {3, LONG("commit_timestamp")},
    {5, LONG("manifest_has_index")}, /* A boolean or a long; one varint covers both. */
    {0, ",{\"name\":\"binlog_files\",\"type\":{\"type\":\"array\",\"items\":"
        "{\"type\":\"record\",\"name\":\"FieldBinlog\",\"fields\":["
        AVRO_FIRST("field_id", AVRO_LONG)},
    {4, AVRO_THEN("child_fields", AVRO_ARRAY(AVRO_LONG)) STRING("format")},
    {0, AVRO_THEN("binlogs", AVRO_ARRAY(AVRO_RECORD("Binlog",
            AVRO_FIRST("entries_num", AVRO_LONG) LONG("timestamp_from") LONG("timestamp_to")
            STRING("log_path") LONG("log_size") LONG("log_id") LONG("memory_size")))) "]}}}"
        FIELD_BINLOGS("deltalog_files") FIELD_BINLOGS("statslog_files")
        FIELD_BINLOGS("bm25_statslog_files")
        ",{\"name\":\"index_files\",\"type\":{\"type\":\"array\",\"items\":"
        "{\"type\":\"record\",\"name\":\"IndexFile\",\"fields\":["
        AVRO_FIRST("segment_id", AVRO_LONG) LONG("field_id") LONG("index_id") LONG("build_id")
        STRING("index_name")
        AVRO_THEN("index_params", AVRO_ARRAY(AVRO_RECORD("Pair",
            AVRO_FIRST("key", AVRO_STRING) STRING("value"))))
        AVRO_THEN("index_file_paths", AVRO_ARRAY(AVRO_STRING))
        LONG("serialized_size") LONG("index_version") LONG("num_rows")
        LONG("current_index_version") LONG("mem_size") LONG("current_scalar_index_version")},
    {2, LONG("index_store_path_version")},
    {0, "]}}}" STATS("text_index_files", "TextStats", )
        STATS("json_key_index_files", "JsonStats", LONG("json_key_stats_data_format")) "]}"},
};
/* clang-format on */

static mt_code read_tree(mt_bytes content, int64_t version, mt_arena *scratch, mt_avro *out,
                         mt_err *err)
{
    if (version >= FIRST_CONTAINER_VERSION || mt_avro_is_container(content))
        return mt_avro_read_only_record(content, scratch, out, err);

    const char *schema = "";
    for (size_t i = 0; schema && i < MT_COUNT(pieces); i++)
        if (version >= pieces[i].since)
            schema = mt_arena_format(scratch, "%s%s", schema, pieces[i].text);
    if (!schema)
        return mt_out_of_memory(err);
    mt_cursor in = mt_cursor_over(content);
    MT_TRY(mt_avro_read_datum(&in, schema, scratch, out, err));
    if (in.left)
        return mt_fail(
            err, MT_ECORRUPT,
            "garbled: %zu bytes are left over when it is read as format version %" PRId64, in.left,
            version);
    return MT_OK;
}

/* One FieldBinlog record. Each file's row range ends at its count of entries. */
static mt_column_group pick_binlogs(mt_avro_picker *picker, const mt_avro *record)
{
    const mt_avro *binlogs = mt_avro_pick(picker, record, "binlogs", MT_AVRO_ARRAY, MT_REQUIRED);
    const char *format = mt_avro_pick_string(picker, record, "format", MT_OPTIONAL);
    mt_group_file *files = MT_NEW(picker->arena, mt_group_file, binlogs->count);
    for (size_t i = 0; files && i < binlogs->count; i++) {
        int64_t entries = mt_avro_pick_long(picker, &binlogs->items[i], "entries_num", MT_OPTIONAL);
        files[i].object.address =
            mt_avro_pick_string(picker, &binlogs->items[i], "log_path", MT_REQUIRED);
        files[i].end = (uint64_t)MT_MAX(entries, 0);
    }
    return (mt_column_group){.format = *format ? format : "parquet",
                             .files = files,
                             .file_count = files ? binlogs->count : 0};
}

static void pick_files(mt_avro_picker *picker, const mt_avro *root, mt_descriptor *out)
{
    mt_arena *arena = picker->arena;
    mt_manifest *files = &out->files;
    const mt_avro *groups = mt_avro_pick(picker, root, "binlog_files", MT_AVRO_ARRAY, MT_OPTIONAL);
    files->groups = MT_NEW(arena, mt_column_group, groups->count);
    for (; files->groups && files->group_count < groups->count; files->group_count++)
        files->groups[files->group_count] =
            pick_binlogs(picker, &groups->items[files->group_count]);

    const mt_avro *deletes =
        mt_avro_pick(picker, root, "deltalog_files", MT_AVRO_ARRAY, MT_OPTIONAL);
    out->lists_deletes = deletes->kind == MT_AVRO_ARRAY;
    for (size_t i = 0; i < deletes->count; i++) {
        mt_column_group listed = pick_binlogs(picker, &deletes->items[i]);
        for (size_t j = 0; j < listed.file_count; j++) {
            if (!(files->logs =
                      mt_arena_grow(arena, files->logs, files->log_count, sizeof *files->logs)))
                return;
            files->logs[files->log_count++] =
                (mt_delete_log){listed.files[j].object, listed.files[j].end};
        }
    }

    const mt_avro *stats = mt_avro_pick(picker, root, "statslog_files", MT_AVRO_ARRAY, MT_OPTIONAL);
    files->stats = MT_NEW(arena, mt_manifest_stat, stats->count);
    for (; files->stats && files->stat_count < stats->count; files->stat_count++) {
        const mt_avro *record = &stats->items[files->stat_count];
        mt_column_group listed = pick_binlogs(picker, record);
        const char **paths = MT_NEW(arena, const char *, listed.file_count);
        for (size_t j = 0; paths && j < listed.file_count; j++)
            paths[j] = listed.files[j].object.address;
        int64_t field_id = mt_avro_pick_long(picker, record, "field_id", MT_OPTIONAL);
        files->stats[files->stat_count] = (mt_manifest_stat){
            .name = mt_arena_format(arena, MT_KEY_STATS_PREFIX "%" PRId64, field_id),
            .paths = {paths, listed.file_count}};
    }
}

static void pick_index_files(mt_avro_picker *picker, const mt_avro *root, mt_descriptor *out)
{
    const mt_avro *indexes = mt_avro_pick(picker, root, "index_files", MT_AVRO_ARRAY, MT_OPTIONAL);
    const mt_avro *terms =
        mt_avro_pick(picker, root, "bm25_statslog_files", MT_AVRO_ARRAY, MT_OPTIONAL);
    for (size_t i = 0; i < indexes->count; i++) {
        mt_names paths =
            mt_avro_pick_strings(picker, &indexes->items[i], "index_file_paths", MT_OPTIONAL);
        for (size_t j = 0; j < paths.count; j++)
            mt_names_add(&out->files.index_files, paths.items[j], picker->arena);
    }
    for (size_t i = 0; out->storage_version <= MT_STORAGE_V2 && i < terms->count; i++) {
        mt_column_group listed = pick_binlogs(picker, &terms->items[i]);
        for (size_t j = 0; j < listed.file_count; j++)
            mt_names_add(&out->files.index_files, listed.files[j].object.address, picker->arena);
    }
}

static mt_code pick_descriptor(const mt_avro *root, mt_arena *arena, mt_descriptor *out,
                               mt_err *err)
{
    mt_avro_picker picker = {.arena = arena};
    int64_t rows = mt_avro_pick_long(&picker, root, "num_of_rows", MT_REQUIRED);
    *out = (mt_descriptor){
        .segment_id = mt_avro_pick_long(&picker, root, "segment_id", MT_REQUIRED),
        .partition_id = mt_avro_pick_long(&picker, root, "partition_id", MT_REQUIRED),
        .level = mt_avro_pick_long(&picker, root, "segment_level", MT_REQUIRED),
        .storage_version = mt_avro_pick_long(&picker, root, "storage_version", MT_OPTIONAL),
        .channel = mt_avro_pick_string(&picker, root, "channel_name", MT_REQUIRED),
        .rows = (uint64_t)rows,
        .commit_time = (uint64_t)mt_avro_pick_long(&picker, root, "commit_timestamp", MT_OPTIONAL),
    };
    pick_files(&picker, root, out);
    pick_index_files(&picker, root, out);
    MT_TRY(mt_avro_picker_check(&picker, err));
    return rows < 0 ? mt_fail(err, MT_ECORRUPT, "garbled: it has %" PRId64 " rows", rows) : MT_OK;
}

mt_code mt_descriptor_decode(mt_bytes content, int64_t format_version, mt_arena *arena,
                             mt_descriptor *out, mt_err *err)
{
    mt_arena scratch = {.limit = MT_AVRO_BUDGET};
    mt_avro root;
    mt_code rc = read_tree(content, format_version, &scratch, &root, err);
    if (!rc)
        rc = pick_descriptor(&root, arena, out, err);
    mt_arena_release(&scratch);
    return rc;
}
