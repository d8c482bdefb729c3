#include "source/detection.h"

#include "base/c_locale.h"
#include "base/text.h"
#include "source/milvus/find.h"
#include "source/table/folder.h"

enum { FOLDERS_TO_SEARCH = 2000 };

const mt_format *mt_format_by_address(const char *address)
{
    static const char iceberg[] =
        "?(*/)@(v+([0-9])?(.gz)|+([0-9])-*|metadata/*).metadata.json?(.gz)";
    return mt_fnmatch(iceberg, address, FNM_EXTMATCH) == 0 ? &mt_iceberg_format
                                                           : &mt_milvus_table_format;
}

/* Sets *out to the format if the folder holds such files. A folder that cannot be walked counts
 * too, unless snapshots are why, so that its error shows. */
static mt_code try_format(const mt_source_request *request, const mt_file_kind *kind,
                          const mt_format *format, const mt_format **out, mt_err *err)
{
    mt_arena scratch = {0};
    mt_names found;
    mt_code rc = mt_folder_find_files(request, kind, &scratch, &found, err);
    if (!rc ||
        (rc != MT_ENOFILE && rc != MT_ETOOLARGE &&
         (mt_snapshots_find(request, FOLDERS_TO_SEARCH, &scratch, &found, err) || !found.count)))
        *out = format;
    mt_arena_release(&scratch);
    return rc == MT_ETOOLARGE ? rc : MT_OK;
}

mt_code mt_format_by_content(const mt_source_request *request, const mt_format **out, mt_err *err)
{
    *out = mt_format_by_address(request->address);
    if (*out != &mt_milvus_table_format || mt_is_metadata_address(request->address))
        return MT_OK;
    mt_arena scratch = {0};
    mt_listing inside = {0};
    mt_store *store = request->store;
    mt_code rc = store->ops->list(store, request->address, &scratch, &inside, err);
    const char *table = rc ? NULL : mt_folder_table_format(store, request->address, inside);
    mt_arena_release(&scratch);
    if (rc == MT_ETOOLARGE)
        return rc;
    if (table && strcmp(table, mt_iceberg_format.name) == 0)
        *out = &mt_iceberg_format;
    else if (table && strcmp(table, mt_lance_format.name) == 0)
        *out = &mt_lance_format;
    else if (!inside.count && mt_file_kind_names(&mt_vortex_files, request->address))
        *out = &mt_vortex_format;
    else if (!inside.count && mt_file_kind_names(&mt_parquet_files, request->address))
        *out = &mt_parquet_format;
    else
        MT_TRY(try_format(request, &mt_parquet_files, &mt_parquet_format, out, err));
    if (*out == &mt_milvus_table_format)
        MT_TRY(try_format(request, &mt_vortex_files, &mt_vortex_format, out, err));
    return MT_OK;
}
