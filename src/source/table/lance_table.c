/* The lance-table format: each part that the reader lists is a data file. */

#include "base/pairs.h"
#include "base/text.h"
#include "codec/arrow_import.h"
#include "codec/readers.h"
#include "model/column.h"
#include "model/schema.h"
#include "source/table/derived.h"
#include "source/table/folder.h"
#include "store/path.h"

enum { NAME, ROWS, FILES, DELETED, LISTED_COLUMNS };

static const mt_parquet_leaf LISTED[LISTED_COLUMNS] = {
    [NAME] = {.kind = MT_LEAF_TEXT},
    [ROWS] = {.width = 8, .kind = MT_LEAF_SIGNED},
    [FILES] = {.list_depth = 1, .kind = MT_LEAF_TEXT},
    [DELETED] = {.width = 8, .list_depth = 1, .kind = MT_LEAF_SIGNED},
};

typedef struct {
    const mt_source_request *request;
    mt_column listed[LISTED_COLUMNS];
    mt_buffer *versions; /* Of each part's files; empty if one is lost. */
} explorer;

static mt_code find_files(void *context, size_t part, size_t lane, mt_err *err)
{
    (void)lane;
    const explorer *e = context;
    const mt_column *files = &e->listed[FILES];
    for (int64_t i = files->offsets[part]; i < files->offsets[part + 1]; i++) {
        if (mt_stored_add_version(e->request->store, e->request->address,
                                  mt_column_bytes(files->child, (size_t)i), &e->versions[part],
                                  err)) {
            e->versions[part].size = 0;
            return mt_source_forgive(e->request, e->request->address, err);
        }
    }
    return MT_OK;
}

/* On disk, the files that describe a dataset could be links to where nothing is allowed. */
static mt_code check_links(mt_store *store, const char *folder, mt_arena *arena, mt_err *err)
{
    mt_listing inside = {0};
    mt_code rc =
        folder ? store->ops->list(store, folder, arena, &inside, err) : mt_out_of_memory(err);
    if (rc) /* Part of a listing would leave links unchecked. */
        return rc == MT_ENOFILE ? MT_OK : rc;
    for (size_t i = 0; rc != MT_EDENIED && i < inside.count; i++) {
        const char *address = mt_path_join(arena, folder, inside.items[i].name);
        if (!address)
            return mt_out_of_memory(err);
        rc = mt_store_stat(store, address, arena, &(mt_object){0}, err);
    }
    return rc == MT_EDENIED || rc == MT_EMEMORY ? rc : MT_OK;
}

static mt_code add_part(const explorer *e, size_t part, mt_arena *arena, mt_table *table,
                        mt_err *err)
{
    const mt_column *deleted = &e->listed[DELETED];
    mt_bytes name = mt_column_bytes(&e->listed[NAME], part);
    int64_t rows = mt_column_int(&e->listed[ROWS], part), first = deleted->offsets[part],
            end = deleted->offsets[part + 1];
    bool sound = rows >= 0 && name.size &&
                 e->listed[FILES].offsets[part + 1] > e->listed[FILES].offsets[part] &&
                 !memchr(name.data, '/', name.size);
    for (int64_t i = first; sound && i < end; i++)
        sound = (uint64_t)mt_column_int(deleted->child, (size_t)i) < (uint64_t)rows;
    if (!sound)
        return mt_fail(err, MT_ECORRUPT, "%s: the reader's entry for part \"%.*s\" is garbled",
                       e->request->address, MT_QUOTE(name));
    mt_bytes numbers = {deleted->child->data + first * 8, (size_t)(end - first) * 8};
    if (rows && e->versions[part].size)
        table->data_files[table->data_file_count++] = (mt_data_file){
            {{mt_arena_format(arena, "%s/" MT_PARTS_FOLDER "/%.*s", e->request->address,
                              MT_QUOTE(name)),
              .etag = mt_arena_text(arena, mt_buffer_bytes(&e->versions[part]))},
             .end = (uint64_t)rows},
            .deleted = {(const uint8_t *)mt_arena_text(arena, numbers), numbers.size}};
    return mt_arena_check(arena, err);
}

static mt_code add_columns(const struct ArrowSchema *schema, mt_arena *arena, mt_table *table,
                           mt_err *err)
{
    if (schema->n_children >= MT_MAX_FIELDS)
        return mt_fail(err, MT_ETOOLARGE, "the dataset has more than %d columns",
                       MT_MAX_FIELDS - 1);
    table->columns = MT_NEW(arena, mt_table_column, (size_t)schema->n_children);
    for (int64_t i = 0; table->columns && i < schema->n_children; i++) {
        size_t length;
        mt_parquet_leaf leaf = mt_arrow_describe(schema->children[i], &length);
        table->columns[i] =
            (mt_table_column){mt_arena_string(arena, leaf.name),
                              .id = MT_FIRST_USER_FIELD_ID + 1 + i, .length = length};
        mt_table_column_admit(&table->columns[table->column_count++], &leaf);
    }
    return mt_arena_check(arena, err);
}

static mt_code list_parts(explorer *e, mt_arena *arena, mt_table *table, mt_err *err)
{
    const mt_source_request *request = e->request;
    const mt_reader *reader;
    mt_reader_place place;
    mt_listing inside = {0};
    MT_TRY(mt_reader_find(MT_LANCE, &reader, err));
    MT_TRY(request->store->ops->list(request->store, request->address, arena, &inside, err));
    const char *format = mt_folder_table_format(request->store, request->address, inside);
    if (!format || strcmp(format, MT_LANCE) != 0)
        return mt_fail(err, MT_EPARAM, "%s is no Lance dataset: it has no folder _versions",
                       request->address);
    MT_TRY(request->store->ops->hand_over(request->store, request->address, arena, &place.url,
                                          &place.settings, err));
    for (int i = 0; !place.settings.count && i < 2; i++)
        MT_TRY(check_links(request->store,
                           mt_path_join(arena, request->address, i ? "_deletions" : "_versions"),
                           arena, err));
    for (size_t i = 0; i < LISTED_COLUMNS; i++)
        if (!mt_parquet_column_init(&LISTED[i], &e->listed[i]))
            return mt_out_of_memory(err);
    struct ArrowSchema schema = {0};
    struct ArrowArrayStream parts = {0};
    mt_code rc = reader->list(reader->context, &place, request->snapshot_id, &schema, &parts, err);
    if (!rc) {
        if (!(rc = mt_arrow_drain(&parts, LISTED, e->listed, LISTED_COLUMNS, err)))
            rc = add_columns(&schema, arena, table, err);
        schema.release(&schema);
    }
    return rc ? mt_wrap(err, "%s", request->address) : MT_OK;
}

static mt_code read_table(explorer *e, mt_arena *arena, mt_table *table, mt_err *err)
{
    MT_TRY(list_parts(e, arena, table, err));
    size_t count = e->listed[NAME].rows;
    MT_TRY(mt_table_check_files(count, err));
    e->versions = MT_NEW(arena, mt_buffer, count);
    table->data_files = MT_NEW(arena, mt_data_file, count);
    MT_TRY(mt_arena_check(arena, err));
    MT_TRY(mt_pool_run(e->request->pool, count, find_files, e, err));
    for (size_t part = 0; part < count; part++)
        MT_TRY(add_part(e, part, arena, table, err));
    return MT_OK;
}

static mt_code explore(const mt_source_request *request, mt_arena *arena, mt_source *out,
                       mt_err *err)
{
    *out = (mt_source){.facts = mt_pairs_with(arena, (mt_pairs){0}, "format", MT_LANCE),
                       .table = {"", .file_format = MT_LANCE, MT_BY_EXTERNAL_FIELD}};
    explorer e = {.request = request};
    mt_code rc = read_table(&e, arena, &out->table, err);
    for (size_t i = 0; e.versions && i < e.listed[NAME].rows; i++)
        mt_buffer_free(&e.versions[i]);
    for (size_t i = 0; i < LISTED_COLUMNS; i++)
        mt_column_free(&e.listed[i]);
    return rc ? rc : mt_table_derive_schema(request, request->address, arena, out, err);
}

const mt_format mt_lance_format = {MT_LANCE, MT_BIND_TO_NAME, mt_folder_describe,
                                   explore,  mt_folder_root,  NULL};
