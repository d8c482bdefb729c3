/* Prints what mtable decodes from one Milvus file, as JSON.
 *
 *   decode_file metadata|descriptor|deletes|key-stats FILE [ARGUMENT]
 *
 * The argument is a descriptor's format version, or else the key's type. For key-stats, keys come
 * on standard input, one a line, and the admitted ones are printed by their line's index. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/delete_log.h"
#include "codec/key_stats.h"
#include "model/schema_json.h"
#include "source/milvus/descriptor.h"
#include "source/milvus/metadata.h"

typedef struct {
    mt_arena arena;
    mt_store *store;
    mt_object object;
    mt_bytes content;
    const char *argument;
    mt_buffer out;
} input;

static void print_names(mt_buffer *out, mt_names names)
{
    for (size_t i = 0; i < names.count; i++)
        mt_buffer_format(out, "%s\"%s\"", i ? "," : "", names.items[i]);
}

static mt_code metadata(input *in, mt_err *err)
{
    mt_snapshot snapshot;
    MT_TRY(mt_snapshot_decode(in->content, &in->arena, &snapshot, err));
    mt_buffer_format(&in->out, "{\"create_time\":%" PRIu64 ",\"schema\":", snapshot.create_time);
    mt_schema_to_json(&snapshot.source.schema, &in->out);
    mt_buffer_format(&in->out, ",\"descriptors\":[");
    print_names(&in->out, snapshot.descriptors);
    mt_buffer_format(&in->out, "],\"manifests\":[");
    for (size_t i = 0; i < snapshot.manifest_count; i++)
        mt_buffer_format(&in->out, "%s[%" PRId64 ",%" PRId64 ",\"%s\"]", i ? "," : "",
                         snapshot.manifests[i].segment_id, snapshot.manifests[i].version,
                         snapshot.manifests[i].base_path);
    mt_buffer_format(&in->out, "]}");
    return MT_OK;
}

static mt_code descriptor(input *in, mt_err *err)
{
    mt_descriptor d;
    MT_TRY(mt_descriptor_decode(in->content, strtoll(in->argument, NULL, 10), &in->arena, &d, err));
    mt_buffer_format(&in->out,
                     "{\"segment_id\":%" PRId64 ",\"partition_id\":%" PRId64
                     ",\"segment_level\":%" PRId64 ",\"storage_version\":%" PRId64
                     ",\"num_of_rows\":%" PRIu64
                     ",\"channel_name\":\"%s\",\"delete_logs\":%zu,\"groups\":[",
                     d.segment_id, d.partition_id, d.level, d.storage_version, d.rows, d.channel,
                     d.files.log_count);
    for (size_t g = 0; g < d.files.group_count; g++)
        for (size_t i = 0; i < d.files.groups[g].file_count; i++)
            mt_buffer_format(&in->out, "%s[%zu,\"%s\",%" PRIu64 "]", g || i ? "," : "", g,
                             d.files.groups[g].files[i].object.address,
                             d.files.groups[g].files[i].end);
    mt_buffer_format(&in->out, "],\"stats\":[");
    if (d.files.stat_count)
        print_names(&in->out, d.files.stats[0].paths);
    mt_buffer_format(&in->out, "]}");
    return MT_OK;
}

static mt_code deletes(input *in, mt_err *err)
{
    mt_delete_rows rows = mt_delete_rows_empty(MT_INT64);
    mt_code rc = mt_delete_log_read(in->store, &(mt_delete_log){.object = in->object}, &rows, err);
    mt_buffer_format(&in->out, "[");
    for (size_t i = 0; !rc && i < rows.keys.rows; i++)
        mt_buffer_format(&in->out, "%s[%" PRId64 ",%" PRId64 "]", i ? "," : "",
                         mt_column_int(&rows.keys, i), mt_column_int(&rows.timestamps, i));
    mt_buffer_format(&in->out, "]");
    mt_delete_rows_free(&rows);
    return rc;
}

static mt_code key_stats(input *in, mt_err *err)
{
    mt_key_stats stats = {.string_keys = strcmp(in->argument, "VarChar") == 0};
    MT_TRY(mt_key_stats_add(&stats, in->content, &in->arena, err));
    char line[1024];
    mt_buffer_format(&in->out, "[");
    for (size_t index = 0, admitted = 0; fgets(line, sizeof line, stdin); index++) {
        line[strcspn(line, "\n")] = '\0';
        mt_key key = stats.string_keys ? (mt_key){.text = mt_text(line)}
                                       : (mt_key){.number = strtoll(line, NULL, 10)};
        if (mt_key_stats_admit(&stats, key))
            mt_buffer_format(&in->out, "%s%zu", admitted++ ? "," : "", index);
    }
    mt_buffer_format(&in->out, "]");
    return MT_OK;
}

static mt_code decode(const char *kind, const char *path, input *in, mt_err *err)
{
    MT_TRY(mt_local_store_open((mt_names){&path, 1}, &in->store, err));
    MT_TRY(mt_store_stat(in->store, path, &in->arena, &in->object, err));
    MT_TRY(mt_store_read_all(in->store, &in->object, UINT32_MAX, &in->arena, &in->content, err));
    return (strcmp(kind, "metadata") == 0     ? metadata
            : strcmp(kind, "descriptor") == 0 ? descriptor
            : strcmp(kind, "deletes") == 0    ? deletes
                                              : key_stats)(in, err);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    input in = {.argument = argc > 3 ? argv[3] : ""};
    mt_err err;
    mt_code rc = decode(argv[1], argv[2], &in, &err);
    fprintf(rc ? stderr : stdout, "%s\n", rc ? err.message : (const char *)in.out.data);
    mt_buffer_free(&in.out);
    mt_store_close(in.store);
    mt_arena_release(&in.arena);
    return rc ? 2 : 0;
}
