#include "source/table/folder.h"

#include "base/c_locale.h"
#include "base/text.h"
#include "codec/readers.h"
#include "source/table/derived.h"
#include "store/path.h"
#include "store/walk.h"

enum { MAGIC_SIZE = 4 };

const mt_file_kind mt_parquet_files = {
    "Parquet", "*.@(parquet|parq|pq)?(.@(gz|gzip|snappy|sz|zst|zstd|br|brotli|lz4))", "PAR1"};
const mt_file_kind mt_vortex_files = {"Vortex", "*.@(vortex|vx)", "VTXF"};

typedef struct {
    const mt_source_request *request;
    const mt_file_kind *kind;
} search;

bool mt_file_kind_names(const mt_file_kind *kind, const char *name)
{
    return mt_fnmatch(kind->patterns, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool has_folder(mt_listing inside, const char *name)
{
    for (size_t i = 0; i < inside.count; i++)
        if (inside.items[i].folder && strcmp(inside.items[i].name, name) == 0)
            return true;
    return false;
}

static bool holds(mt_store *store, const char *parent, const char *name, const char *pattern)
{
    mt_arena scratch = {0};
    mt_listing inside = {0};
    const char *address = mt_path_join(&scratch, parent, name);
    bool found = !address || store->ops->list(store, address, &scratch, &inside, &(mt_err){0});
    for (size_t i = 0; !found && i < inside.count; i++)
        found = mt_fnmatch(pattern, inside.items[i].name, FNM_EXTMATCH) == 0;
    mt_arena_release(&scratch);
    return found;
}

const char *mt_folder_table_format(mt_store *store, const char *address, mt_listing inside)
{
    if (has_folder(inside, "metadata") &&
        holds(store, address, "metadata", "@(*.metadata.json*|version-hint.text|snap-*.avro)"))
        return mt_iceberg_format.name;
    if (has_folder(inside, "insert_log") || has_folder(inside, "delta_log") ||
        (has_folder(inside, "_data") && has_folder(inside, "_metadata")) ||
        (has_folder(inside, "snapshots") &&
         holds(store, address, "snapshots", "[1-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]+([0-9])")))
        return mt_milvus_table_format.name;
    return has_folder(inside, "_versions")                                  ? MT_LANCE
           : has_folder(inside, "_delta_log")                               ? "Delta Lake"
           : has_folder(inside, ".hoodie")                                  ? "Hudi"
           : has_folder(inside, "schema") && has_folder(inside, "snapshot") ? "Paimon"
                                                                            : NULL;
}

static bool is_hidden(mt_listed entry)
{
    return *entry.name == '.' || (*entry.name == '_' && !(entry.folder && strchr(entry.name, '=')));
}

static mt_code ends_with_magic(const search *s, const char *address, mt_arena *arena, bool *out,
                               mt_err *err)
{
    mt_object object;
    char magic[MAGIC_SIZE] = "";
    if (!address)
        return mt_out_of_memory(err);
    if (mt_store_stat(s->request->store, address, arena, &object, err))
        return err->code == MT_ENOFILE  ? MT_OK
               : err->code == MT_EPARAM ? mt_wrap(err, "links to folders are not followed")
                                        : mt_failure_code(err);
    if (object.size >= MAGIC_SIZE)
        MT_TRY(mt_store_read(s->request->store, &object, object.size - MAGIC_SIZE, MAGIC_SIZE,
                             magic, err));
    *out = memcmp(magic, s->kind->magic, MAGIC_SIZE) == 0;
    return MT_OK;
}

static mt_code list_folder(const void *context, const char *folder, mt_arena *scratch,
                           mt_listing *out, mt_err *err)
{
    const search *s = context;
    mt_store *store = s->request->store;
    MT_TRY(store->ops->list(store, folder, scratch, out, err));
    const char *format = mt_folder_table_format(store, folder, *out);
    if (format)
        return mt_fail(err, MT_EPARAM,
                       "%s holds a table in the format %s, and reading it as plain %s files "
                       "would bring back deleted rows",
                       folder, format, s->kind->name);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        mt_listed entry = out->items[i];
        bool wanted = entry.folder || mt_file_kind_names(s->kind, entry.name);
        if (is_hidden(entry))
            continue;
        if (!wanted && !strchr(entry.name, '.') && !strstr(entry.name, "_$folder$"))
            MT_TRY(ends_with_magic(s, mt_path_join(scratch, folder, entry.name), scratch, &wanted,
                                   err));
        if (wanted)
            out->items[kept++] = entry;
    }
    out->count = kept;
    return MT_OK;
}

mt_code mt_folder_find_files(const mt_source_request *request, const mt_file_kind *kind,
                             mt_arena *arena, mt_names *out, mt_err *err)
{
    mt_walk walk = {list_folder, &(search){request, kind}, request->pool, MT_MAX_FILES};
    *out = (mt_names){0};
    mt_object file;
    /* In a bucket, an empty object may stand for the folder of its name. */
    if (!mt_store_stat(request->store, request->address, arena, &file, err) && file.size)
        mt_names_add(out, request->address, arena);
    else
        MT_TRY(mt_walk_files(&walk, request->address, arena, out, err));
    MT_TRY(mt_arena_check(arena, err));
    if (!out->count)
        return mt_fail(err, MT_ENOFILE, "%s holds no %s file", request->address, kind->name);
    return MT_OK;
}

mt_code mt_folder_describe(const mt_source_request *request, mt_arena *arena, mt_source *out,
                           mt_err *err)
{
    if (request->format != &mt_parquet_format)
        MT_TRY(mt_reader_find(request->format->name, &(const mt_reader *){0}, err));
    if (request->mirror)
        return request->format->explore(request, arena, out, err);
    *out = (mt_source){.table.identity = ""};
    return mt_table_derive_schema(request, request->address, arena, out, err);
}

mt_code mt_folder_root(mt_store *store, const char *address, mt_arena *arena, const char **out,
                       mt_err *err)
{
    return store->ops->resolve(store, address, arena, out, err);
}
