#include "source/iceberg/manifests.h"

#include <inttypes.h>

#include "base/c_locale.h"
#include "base/pairs.h"
#include "base/text.h"
#include "codec/avro.h"
#include "model/schema.h"
#include "model/spelled.h"
#include "model/timestamp.h"

enum { STATUS_ADDED = 1, STATUS_DELETED = 2, FILE_PATH_FIELD_ID = 2147483546 };

/* Version 1 may leave the counts out, and some writers name them otherwise. */
static int64_t pick_count(const mt_avro *record, const char *name, const char *other_name)
{
    mt_avro_picker picker = {0};
    const mt_avro *count = mt_avro_pick(&picker, record, name, MT_AVRO_LONG, MT_OPTIONAL);
    if (count->kind == MT_AVRO_NULL)
        count = mt_avro_pick(&picker, record, other_name, MT_AVRO_LONG, MT_OPTIONAL);
    return count->kind == MT_AVRO_NULL || count->number > INT32_MAX ? -1 : count->number;
}

static mt_code refuse_encryption(mt_avro_picker *picker, const mt_avro *record, const char *path,
                                 mt_err *err)
{
    if (mt_avro_pick(picker, record, "key_metadata", MT_AVRO_BYTES, MT_OPTIONAL)->bytes.size)
        return mt_fail(err, MT_EPARAM, "%s is encrypted, which is not supported", path);
    return MT_OK;
}

static mt_code pick_manifest(const mt_iceberg *table, const mt_avro *record, mt_arena *arena,
                             mt_iceberg_manifest *out, mt_err *err)
{
    mt_avro_picker picker = {.arena = arena};
    int64_t spec_id = mt_avro_pick_long(&picker, record, "partition_spec_id", MT_REQUIRED);
    int64_t added = pick_count(record, "added_files_count", "added_data_files_count"),
            existing = pick_count(record, "existing_files_count", "existing_data_files_count");
    *out = (mt_iceberg_manifest){mt_avro_pick_string(&picker, record, "manifest_path", MT_REQUIRED),
                                 NULL,
                                 mt_avro_pick_long(&picker, record, "sequence_number", MT_OPTIONAL),
                                 added < 0 || existing < 0 ? -1 : added + existing};
    MT_TRY(refuse_encryption(&picker, record, out->path, err));
    MT_TRY(mt_avro_picker_check(&picker, err));
    for (size_t i = 0; i < table->spec_count; i++)
        out->spec = table->specs[i].id == spec_id ? &table->specs[i] : out->spec;
    return out->spec
               ? MT_OK
               : mt_fail(err, MT_ECORRUPT, "the table has no partition spec %" PRId64, spec_id);
}

mt_code mt_iceberg_list_decode(const mt_iceberg *table, mt_bytes content, mt_arena *arena,
                               mt_iceberg_manifest **out, size_t *count, mt_err *err)
{
    mt_avro_file records;
    mt_avro record;
    mt_code rc = mt_avro_open(content, &records, err);
    if (!rc && !(*out = MT_NEW(arena, mt_iceberg_manifest, records.count)))
        rc = mt_out_of_memory(err);
    for (*count = 0; !rc && *count < records.count; ++*count)
        if (!(rc = mt_avro_next(&records, &record, err)))
            rc = pick_manifest(table, &record, arena, &(*out)[*count], err);
    if (!rc && !*count && table->has_files)
        rc = mt_fail(err, MT_ECORRUPT, "truncated: it is empty, but the snapshot has data files");
    mt_avro_close(&records);
    return rc;
}

static bool spell_number(int64_t number, mt_leaf_kind kind, mt_buffer *out)
{
    char text[MT_TIMESTAMP_TEXT_SIZE];
    if (kind == MT_LEAF_DATE && __builtin_mul_overflow(number, INT64_C(86400000000), &number))
        return false;
    if (kind == MT_LEAF_DATE || kind == MT_LEAF_TIMESTAMP) {
        mt_timestamp_format(number, NULL, text);
        mt_buffer_format(out, "%s", text);
    } else if (kind == MT_LEAF_BOOL) {
        mt_buffer_format(out, "%s", number ? "true" : "false");
    } else {
        mt_buffer_format(out, "%" PRId64, number);
    }
    return true;
}

/* As a constant. The text does not depend on whether the column was promoted since. */
static bool spell_value(const mt_avro *value, const mt_parquet_leaf *type, mt_buffer *out)
{
    mt_leaf_kind kind = type ? type->kind : MT_LEAF_BYTES;
    if (value->kind != MT_AVRO_BYTES)
        return value->kind == MT_AVRO_LONG && spell_number(value->number, kind, out);
    mt_bytes bytes = value->bytes;
    char text[MT_SPELLED_SIZE];

    float narrow = 0;
    double wide = 0;
    if (kind == MT_LEAF_REAL && (bytes.size == sizeof narrow || bytes.size == sizeof wide)) {
        memcpy(bytes.size == sizeof narrow ? (void *)&narrow : &wide, bytes.data, bytes.size);
        mt_buffer_format(out, "%.17g", bytes.size == sizeof narrow ? narrow : wide);
    } else if (kind == MT_LEAF_DECIMAL && mt_decimal_spell(bytes, type->scale, text)) {
        mt_buffer_format(out, "%s", text);
    } else if (kind == MT_LEAF_UUID && bytes.size == MT_UUID_SIZE) {
        mt_buffer_format(out, "%s", mt_uuid_spell(bytes.data, text));
    } else {
        for (size_t i = 0; i < bytes.size; i++)
            mt_buffer_format(out,
                             bytes.data[i] > ' ' && bytes.data[i] != '%' && bytes.data[i] < 127
                                 ? "%c"
                                 : "%%%02X",
                             bytes.data[i]);
    }
    return true;
}

static bool pick_partition(const mt_iceberg_spec *spec, const mt_avro *values, mt_arena *arena,
                           mt_iceberg_entry *out)
{
    mt_buffer key = {0};
    bool sound = values->count == spec->field_count;
    mt_buffer_format(&key, "%" PRId64, spec->id);
    for (size_t i = 0; sound && i < spec->field_count; i++) {
        const mt_iceberg_partition_field *field = &spec->fields[i];
        bool is_null = values->items[i].kind == MT_AVRO_NULL;
        out->partitioned |= !field->is_void;
        mt_buffer_format(&key, is_null ? " null" : " =");
        size_t start = key.size;
        sound = is_null ||
                spell_value(&values->items[i], field->keeps_type ? field->source : NULL, &key);
        if (field->is_identity && field->source && !key.failed)
            out->file.constants =
                mt_pairs_with(arena, out->file.constants,
                              mt_arena_format(arena, "%" PRId32, field->source->field_id),
                              is_null ? NULL : (const char *)key.data + start);
    }
    out->partition = mt_arena_text(arena, mt_buffer_bytes(&key));
    arena->failed |= key.failed;
    mt_buffer_free(&key);
    return sound;
}

static mt_bytes path_bound(const mt_avro *file, const char *name)
{
    mt_avro_picker picker = {0};
    const mt_avro *bounds = mt_avro_pick(&picker, file, name, MT_AVRO_ARRAY, MT_OPTIONAL);
    for (size_t i = 0; i < bounds->count; i++)
        if (mt_avro_pick_long(&picker, &bounds->items[i], "key", MT_OPTIONAL) == FILE_PATH_FIELD_ID)
            return mt_avro_pick(&picker, &bounds->items[i], "value", MT_AVRO_BYTES, MT_OPTIONAL)
                ->bytes;
    return (mt_bytes){0};
}

static void pick_scope(mt_avro_picker *picker, const mt_avro *file, mt_iceberg_entry *out)
{
    mt_bytes lowest = path_bound(file, "lower_bounds");
    out->target = mt_avro_pick_string(picker, file, "referenced_data_file", MT_OPTIONAL);
    if (!*out->target && mt_bytes_equal(lowest, path_bound(file, "upper_bounds")))
        out->target = mt_arena_text(picker->arena, lowest);
    if (out->content != MT_ICEBERG_EQUALITY)
        return;
    const mt_avro *listed = mt_avro_pick(picker, file, "equality_ids", MT_AVRO_ARRAY, MT_REQUIRED);
    int64_t *ids = MT_NEW(picker->arena, int64_t, listed->count);
    for (out->equal_on = ids; ids && out->equal_count < listed->count; out->equal_count++)
        ids[out->equal_count] =
            mt_avro_pick_long(picker, &listed->items[out->equal_count], NULL, MT_REQUIRED);
}

static mt_code pick_entry(const mt_iceberg *table, const mt_iceberg_manifest *manifest,
                          const mt_avro *record, int64_t status, mt_avro_picker *picker,
                          mt_iceberg_entry *out, mt_err *err)
{
    const mt_avro *file = mt_avro_pick(picker, record, "data_file", MT_AVRO_RECORD, MT_REQUIRED);
    /* Only a new entry, or one of version 1, may inherit its number. */
    const mt_avro *sequence =
        mt_avro_pick(picker, record, "sequence_number", MT_AVRO_LONG,
                     status == STATUS_ADDED || !manifest->sequence ? MT_OPTIONAL : MT_REQUIRED);
    int64_t content = mt_avro_pick_long(picker, file, "content", MT_OPTIONAL),
            rows = mt_avro_pick_long(picker, file, "record_count", MT_REQUIRED);
    const char *format = mt_avro_pick_string(picker, file, "file_format", MT_REQUIRED);
    *out = (mt_iceberg_entry){(mt_iceberg_content)content,
                              mt_avro_pick_string(picker, file, "file_path", MT_REQUIRED),
                              {.end = (uint64_t)rows, table->defaults},
                              .sequence = sequence->kind ? sequence->number : manifest->sequence};
    bool sound = pick_partition(
        manifest->spec, mt_avro_pick(picker, file, "partition", MT_AVRO_RECORD, MT_OPTIONAL),
        picker->arena, out);
    pick_scope(picker, file, out);
    MT_TRY(refuse_encryption(picker, file, out->path, err));
    MT_TRY(mt_avro_picker_check(picker, err));
    if (!sound || rows < 0 || status < 0 || status > STATUS_DELETED || content < 0 ||
        content > MT_ICEBERG_EQUALITY || (content == MT_ICEBERG_EQUALITY && !out->equal_count))
        return mt_fail(err, MT_ECORRUPT, "the entry of %s is garbled, or of an unknown kind",
                       out->path);
    if (out->equal_count > MT_MAX_FIELDS)
        return mt_fail(err, MT_ETOOLARGE, "%s compares more than %d columns", out->path,
                       MT_MAX_FIELDS);
    if (mt_strcasecmp(format, "puffin") == 0)
        return mt_fail(err, MT_EPARAM, "%s holds deletion vectors, which are not supported",
                       out->path);
    if (mt_strcasecmp(format, "parquet") != 0)
        return mt_fail(err, MT_EPARAM,
                       "%s has the format %.20s, which is not supported; only Parquet is",
                       out->path, format);
    return MT_OK;
}

mt_code mt_iceberg_manifest_decode(const mt_iceberg *table, const mt_iceberg_manifest *manifest,
                                   mt_bytes content, atomic_size_t *entries, mt_arena *arena,
                                   mt_iceberg_entry **out, size_t *count, mt_err *err)
{
    mt_avro_picker picker = {.arena = arena};
    mt_avro_file records;
    mt_avro record;
    *count = 0;
    mt_code rc = mt_avro_open(content, &records, err);
    if (!rc)
        rc = mt_table_check_files(atomic_fetch_add(entries, records.count) + records.count, err);
    if (!rc && !(*out = MT_NEW(arena, mt_iceberg_entry, records.count)))
        rc = mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < records.count && !(rc = mt_avro_next(&records, &record, err));
         i++) {
        int64_t status = mt_avro_pick_long(&picker, &record, "status", MT_REQUIRED);
        if (status != STATUS_DELETED)
            rc = pick_entry(table, manifest, &record, status, &picker, &(*out)[(*count)++], err);
    }
    if (!rc && (int64_t)*count < manifest->live_files)
        rc = mt_fail(err, MT_ECORRUPT,
                     "truncated: it lists %zu files, but the manifest list says %" PRId64, *count,
                     manifest->live_files);
    mt_avro_close(&records);
    return rc;
}
