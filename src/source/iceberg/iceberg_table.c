/* The iceberg-table format: the live files of one snapshot. */
#include <inttypes.h>

#include "source/iceberg/places.h"
#include "source/iceberg/scopes.h"
#include "source/table/derived.h"

typedef struct {
    mt_iceberg_entry *items;
    size_t count;
} entry_list;

typedef struct {
    const mt_source_request *request;
    mt_iceberg metadata;
    mt_iceberg_places places;
    mt_arena *lane_arenas;
    mt_iceberg_manifest *manifests;
    size_t manifest_count;
    entry_list *listed; /* By each manifest. */
    entry_list all;
    atomic_size_t entries;
} explorer;

static mt_code fetch(const explorer *e, const char *recorded, mt_arena *arena, const char **address,
                     mt_bytes *out, mt_err *err)
{
    *address = recorded;
    MT_TRY(mt_iceberg_locate(&e->places, recorded, arena, address, err));
    return mt_store_get(e->request->store, *address, MT_MANIFEST_MAX_SIZE, arena, out, err);
}

/* Early writers named the manifests in the metadata, without their partition specs. */
static mt_code take_named_manifests(explorer *e, mt_arena *arena, mt_err *err)
{
    mt_names paths = e->metadata.manifests;
    if (paths.count && e->metadata.spec_count > 1)
        return mt_fail(err, MT_EPARAM,
                       "%s: a snapshot without a manifest list is not supported in a table with "
                       "several partition specs",
                       e->metadata.address);
    e->manifests = MT_NEW(arena, mt_iceberg_manifest, paths.count);
    for (; e->manifests && e->manifest_count < paths.count; e->manifest_count++)
        e->manifests[e->manifest_count] =
            (mt_iceberg_manifest){paths.items[e->manifest_count], e->metadata.specs, 0, -1};
    return mt_arena_check(arena, err);
}

static mt_code read_list(explorer *e, mt_arena *arena, mt_err *err)
{
    if (!*e->metadata.manifest_list)
        return take_named_manifests(e, arena, err);
    mt_arena scratch = {0};
    mt_bytes content;
    const char *address;
    mt_code rc = fetch(e, e->metadata.manifest_list, &scratch, &address, &content, err);
    if (!rc && mt_iceberg_list_decode(&e->metadata, content, arena, &e->manifests,
                                      &e->manifest_count, err))
        rc = mt_wrap(err, "manifest list %s", address);
    if (rc) {
        e->manifest_count = 0;
        rc = mt_source_forgive(e->request, address, err);
    }
    mt_arena_release(&scratch);
    return rc;
}

static mt_code read_manifest(void *context, size_t index, size_t lane, mt_err *err)
{
    explorer *e = context;
    entry_list *out = &e->listed[index];
    mt_arena scratch = {0};
    mt_bytes content;
    const char *address;
    mt_code rc = fetch(e, e->manifests[index].path, &scratch, &address, &content, err);
    if (!rc && mt_iceberg_manifest_decode(&e->metadata, &e->manifests[index], content, &e->entries,
                                          &e->lane_arenas[lane], &out->items, &out->count, err))
        rc = mt_wrap(err, "manifest %s", address);
    /* Too many files is no damage to this manifest, and ends the reading. */
    if (rc && e->entries <= MT_MAX_FILES) {
        out->count = 0;
        rc = mt_source_forgive(e->request, address, err);
    }
    mt_arena_release(&scratch);
    return rc;
}

/* Segments and bit sets are sized by a manifest's word, so an unlikely count is checked first. */
static mt_code check_rows(mt_store *store, const mt_group_file *file, mt_err *err)
{
    if (file->end <= MT_TABLE_SEGMENT_ROWS || file->end <= file->object.size)
        return MT_OK;
    mt_parquet *opened;
    MT_TRY(mt_parquet_open(store, &file->object, 0, &opened, err));
    uint64_t rows = mt_parquet_group_start(opened, mt_parquet_group_count(opened));
    mt_parquet_close(opened);
    return rows == file->end
               ? MT_OK
               : mt_fail(err, MT_ECORRUPT,
                         "%s: the file has %" PRIu64 " rows, but its manifest needs %" PRIu64,
                         file->object.address, rows, file->end);
}

static mt_code find_file(void *context, size_t index, size_t lane, mt_err *err)
{
    const explorer *e = context;
    mt_iceberg_entry *entry = &e->all.items[index];
    const char *address = entry->path;
    if (!mt_iceberg_locate(&e->places, entry->path, &e->lane_arenas[lane], &address, err) &&
        !mt_store_stat(e->request->store, address, &e->lane_arenas[lane], &entry->file.object,
                       err) &&
        !check_rows(e->request->store, &entry->file, err))
        return MT_OK;
    entry->file.end = 0;
    return mt_source_forgive(e->request, address, err);
}

static mt_code find_files(explorer *e, mt_arena *arena, mt_err *err)
{
    MT_TRY(read_list(e, arena, err));
    size_t claimed = 0;
    for (size_t m = 0; m < e->manifest_count; m++)
        claimed += (size_t)MT_MAX(e->manifests[m].live_files, 0);
    MT_TRY(mt_table_check_files(claimed, err));
    if (!(e->listed = MT_NEW(arena, entry_list, e->manifest_count)))
        return mt_out_of_memory(err);
    MT_TRY(mt_pool_run(e->request->pool, e->manifest_count, read_manifest, e, err));
    size_t count = 0;
    for (size_t m = 0; m < e->manifest_count; m++)
        count += e->listed[m].count;
    if (!(e->all.items = MT_NEW(arena, mt_iceberg_entry, count)))
        return mt_out_of_memory(err);
    for (size_t m = 0; m < e->manifest_count; m++)
        for (size_t i = 0; i < e->listed[m].count; i++)
            e->all.items[e->all.count++] = e->listed[m].items[i];
    MT_TRY(mt_pool_run(e->request->pool, count, find_file, e, err));
    return mt_iceberg_assign_files(&e->metadata, e->all.items, count, arena, err);
}

static mt_code read_table(const mt_source_request *request, bool with_files, mt_arena *arena,
                          mt_source *out, mt_err *err)
{
    size_t lanes = mt_pool_lanes(request->pool);
    explorer e = {request, .lane_arenas = MT_NEW(arena, mt_arena, lanes)};
    if (!e.lane_arenas)
        return mt_out_of_memory(err);
    MT_TRY(mt_iceberg_read(request, arena, &e.metadata, err));
    MT_TRY(mt_iceberg_places_find(request->store, e.metadata.address, e.metadata.location, arena,
                                  &e.places, err));
    mt_code rc = with_files ? find_files(&e, arena, err) : MT_OK;
    for (size_t lane = 0; lane < lanes; lane++)
        mt_arena_adopt(arena, &e.lane_arenas[lane]);
    MT_TRY(rc);
    *out = e.metadata.source;
    return mt_table_derive_schema(
        request, e.places.new_root ? e.places.new_root : e.places.old_root, arena, out, err);
}

static mt_code explore(const mt_source_request *request, mt_arena *arena, mt_source *out,
                       mt_err *err)
{
    return read_table(request, true, arena, out, err);
}

/* Only the rows show which of a mirror's lists are vectors. */
static mt_code describe(const mt_source_request *request, mt_arena *arena, mt_source *out,
                        mt_err *err)
{
    return read_table(request, request->mirror, arena, out, err);
}

const mt_format mt_iceberg_format = {"iceberg-table", MT_BIND_TO_ID,   describe,
                                     explore,         mt_iceberg_root, NULL};
