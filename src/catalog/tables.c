/* The catalog's tables, and how records go into and out of them. */
#include <stdio.h>

#include "base/clock.h"
#include "catalog/sql.h"
#include "mtable/requests.h"

/* Covers the whole data directory. Raise it, with a migration here, when any stored form changes.
 */
enum { FORMAT_VERSION = 1 };

static const char TABLES[] =
    "CREATE TABLE counter (next_id INTEGER NOT NULL);"
    "INSERT INTO counter VALUES (1);"
    "CREATE TABLE databases (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
    "  properties TEXT NOT NULL, created INTEGER NOT NULL);"
    "CREATE TABLE collections (id INTEGER PRIMARY KEY,"
    "  database_id INTEGER NOT NULL REFERENCES databases, name TEXT NOT NULL,"
    "  schema TEXT NOT NULL, source_schema TEXT NOT NULL, source TEXT NOT NULL,"
    "  spec TEXT NOT NULL, redacted_spec TEXT NOT NULL, properties TEXT NOT NULL,"
    "  row_sizes TEXT NOT NULL, consistency_level INTEGER NOT NULL, mirror INTEGER NOT NULL,"
    "  loaded INTEGER NOT NULL, created INTEGER NOT NULL, updated INTEGER NOT NULL,"
    "  by_operator INTEGER NOT NULL, function_keys TEXT NOT NULL, refreshed_ms INTEGER NOT NULL,"
    "  UNIQUE (database_id, name));"
    "CREATE TABLE aliases (database_id INTEGER NOT NULL REFERENCES databases, name TEXT NOT NULL,"
    "  collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  PRIMARY KEY (database_id, name));"
    "CREATE TABLE indexes (id INTEGER PRIMARY KEY,"
    "  collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  name TEXT NOT NULL, field TEXT NOT NULL, params TEXT NOT NULL,"
    "  UNIQUE (collection_id, name));"
    "CREATE TABLE partitions ("
    "  collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  id INTEGER NOT NULL, name TEXT NOT NULL, row_count INTEGER NOT NULL);"
    "CREATE TABLE segments ("
    "  collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  id INTEGER NOT NULL, row_count INTEGER NOT NULL, manifest_version INTEGER NOT NULL,"
    "  delete_log_id INTEGER NOT NULL, fragment TEXT NOT NULL, visibility TEXT NOT NULL,"
    "  PRIMARY KEY (collection_id, id)) WITHOUT ROWID;"
    "CREATE TABLE overlays ("
    "  collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  id INTEGER NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (collection_id, id)) WITHOUT ROWID;"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, collection_id INTEGER NOT NULL,"
    "  database_id INTEGER NOT NULL, collection TEXT NOT NULL, source TEXT NOT NULL,"
    "  redacted_spec TEXT NOT NULL, reason TEXT NOT NULL, state INTEGER NOT NULL,"
    "  progress INTEGER NOT NULL, start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL,"
    "  kept INTEGER NOT NULL, updated INTEGER NOT NULL, added INTEGER NOT NULL,"
    "  dropped INTEGER NOT NULL);";

static int64_t one_number(mt_txn *txn, sqlite3_stmt *query)
{
    int64_t number = 0;
    while (mt_sql_next(txn, query))
        number = sqlite3_column_int64(query, 0);
    return number;
}

void mt_tables_prepare(mt_txn *txn)
{
    int64_t version = one_number(txn, mt_sql_query(txn, "PRAGMA user_version", ""));
    if (version > FORMAT_VERSION)
        mt_err_set(&txn->failure, MT_EPARAM,
                   "%s has format version %d, from a newer mtable; this one reads version %d",
                   txn->path, (int)version, FORMAT_VERSION);
    mt_sql_script(txn, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                       "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 262144;"
                       "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; BEGIN IMMEDIATE");
    if (version == 0) {
        char stamp[48];
        snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d", FORMAT_VERSION);
        mt_sql_script(txn, TABLES);
        mt_sql_script(txn, stamp);
        mt_txn_save_database(txn, &(mt_database_info){.id = mt_txn_take_ids(txn, 1),
                                                      .name = MT_DEFAULT_DATABASE,
                                                      .created = (uint64_t)mt_unix_ms()
                                                                 << MT_TIMESTAMP_COUNTER_BITS});
    }
    /* A mirror belongs to the process that made it. */
    mt_sql_script(txn, "DELETE FROM collections WHERE mirror");
}

int64_t mt_txn_take_ids(mt_txn *txn, size_t count)
{
    int64_t first = one_number(txn, mt_sql_query(txn, "SELECT next_id FROM counter", "")), next;
    if (!__builtin_add_overflow(first, count, &next))
        mt_sql_run(txn, "UPDATE counter SET next_id = ?", "i", next);
    else if (!txn->failure.code)
        mt_err_set(&txn->failure, MT_EINTERNAL, "no ID left in catalog %s", txn->path);
    return first;
}

void mt_txn_save_database(mt_txn *txn, const mt_database_info *d)
{
    mt_sql_run(txn,
               "INSERT INTO databases VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET "
               "properties = ?3",
               "itpi", d->id, d->name, &d->properties, (int64_t)d->created);
}

void mt_txn_drop_database(mt_txn *txn, int64_t id)
{
    mt_sql_run(txn, "DELETE FROM databases WHERE id = ?", "i", id);
}

void mt_txn_save_collection(mt_txn *txn, const mt_collection_record *c)
{
    const mt_collection_info *info = &c->info;
    mt_sql_run(txn,
               "INSERT INTO collections VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, "
               "?13, ?14, ?15, ?16, ?17, ?18)"
               " ON CONFLICT (id) DO UPDATE SET database_id = ?2, name = ?3, schema = ?4, "
               "source_schema = ?5,"
               " source = ?6, spec = ?7, redacted_spec = ?8, properties = ?9, row_sizes = ?10, "
               "loaded = ?13, updated = ?15, by_operator = ?16, refreshed_ms = ?18",
               "iitsstttppiiiiiipi", info->id, c->database_id, info->name, &info->schema,
               &c->source_schema, info->source, c->spec, info->spec, &info->properties,
               &c->row_sizes, (int64_t)info->consistency_level, (int64_t)info->mirror,
               (int64_t)c->loaded, (int64_t)info->created, (int64_t)info->updated,
               (int64_t)c->by_operator, &c->function_keys, info->refreshed_ms);
}

void mt_txn_drop_collection(mt_txn *txn, int64_t id)
{
    mt_sql_run(txn, "DELETE FROM collections WHERE id = ?", "i", id);
}

void mt_txn_save_contents(mt_txn *txn, int64_t collection_id, const mt_contents *contents)
{
    mt_sql_run(txn, "DELETE FROM segments WHERE collection_id = ?", "i", collection_id);
    mt_sql_run(txn, "DELETE FROM overlays WHERE collection_id = ?", "i", collection_id);
    for (size_t i = 0; i < contents->segment_count; i++) {
        const mt_segment_record *s = &contents->segments[i];
        mt_sql_run(txn, "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", "iiiiitt",
                   collection_id, s->id, (int64_t)s->rows, s->manifest_version, s->delete_log_id,
                   s->fragment, s->visibility);
    }
    for (size_t i = 0; i < contents->overlay_count; i++)
        mt_sql_run(txn, "INSERT INTO overlays VALUES (?, ?, ?)", "iit", collection_id,
                   contents->overlays[i].id, contents->overlays[i].origin);
}

void mt_txn_save_partitions(mt_txn *txn, int64_t collection_id, const mt_partition_info *partitions,
                            size_t count)
{
    mt_sql_run(txn, "DELETE FROM partitions WHERE collection_id = ?", "i", collection_id);
    for (size_t i = 0; i < count; i++)
        mt_sql_run(txn, "INSERT INTO partitions VALUES (?, ?, ?, ?)", "iiti", collection_id,
                   partitions[i].id, partitions[i].name, (int64_t)partitions[i].stored_rows);
}

void mt_txn_save_alias(mt_txn *txn, int64_t database_id, const char *alias, int64_t collection_id)
{
    mt_sql_run(txn, "REPLACE INTO aliases VALUES (?, ?, ?)", "iti", database_id, alias,
               collection_id);
}

void mt_txn_drop_alias(mt_txn *txn, int64_t database_id, const char *alias)
{
    mt_sql_run(txn, "DELETE FROM aliases WHERE database_id = ? AND name = ?", "it", database_id,
               alias);
}

void mt_txn_save_index(mt_txn *txn, int64_t collection_id, const mt_index_info *index)
{
    mt_sql_run(txn, "REPLACE INTO indexes VALUES (?, ?, ?, ?, ?)", "iittp", index->id,
               collection_id, index->name, index->field, &index->params);
}

void mt_txn_drop_index(mt_txn *txn, int64_t id)
{
    mt_sql_run(txn, "DELETE FROM indexes WHERE id = ?", "i", id);
}

void mt_txn_save_job(mt_txn *txn, const mt_job_info *job)
{
    const mt_segment_changes *changes = &job->changes;
    mt_sql_run(txn, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "iiittttiiiiiiii", job->id, job->collection_id, job->database_id, job->collection,
               job->source, job->spec, job->reason, (int64_t)job->state, (int64_t)job->progress,
               job->start_ms, job->end_ms, (int64_t)changes->kept, (int64_t)changes->updated,
               (int64_t)changes->added, (int64_t)changes->dropped);
}

void mt_txn_drop_job(mt_txn *txn, int64_t id)
{
    mt_sql_run(txn, "DELETE FROM jobs WHERE id = ?", "i", id);
}

/* Steps to the next row and grows the array for it. Gives NULL after the last row. */
static void *next_row(mt_txn *txn, sqlite3_stmt *query, mt_arena *arena, void *items, size_t count,
                      size_t size)
{
    if (!mt_sql_next(txn, query))
        return NULL;
    items = mt_arena_grow(arena, items, count, size);
    mt_sql_check_arena(txn, arena);
    if (!items)
        sqlite3_finalize(query);
    return items;
}

/* Runs its body for each row, with `item` pointing at a new element of `items`. */
#define EACH_ROW(type, item, items, count)                                              \
    for (type * (item), *grown;                                                         \
         (grown = next_row(txn, query, arena, (void *)(items), count, sizeof(type))) && \
         ((items) = grown, (item) = &grown[(count)++]);)

static void read_parts(mt_txn *txn, mt_arena *arena, mt_collection_info *info)
{
    sqlite3_stmt *query = mt_sql_query(
        txn, "SELECT name FROM aliases WHERE collection_id = ? ORDER BY name", "i", info->id);
    typedef const char *name;
    EACH_ROW (name, alias, info->aliases.items, info->aliases.count)
        *alias = mt_sql_text(txn, query, 0, arena);

    query = mt_sql_query(
        txn, "SELECT id, name, field, params FROM indexes WHERE collection_id = ? ORDER BY id", "i",
        info->id);
    EACH_ROW (mt_index_info, index, info->indexes, info->index_count)
        *index =
            (mt_index_info){sqlite3_column_int64(query, 0), mt_sql_text(txn, query, 1, arena),
                            mt_sql_text(txn, query, 2, arena), mt_sql_pairs(txn, query, 3, arena)};

    query = mt_sql_query(txn, "SELECT sum(row_count) FROM segments WHERE collection_id = ?", "i",
                         info->id);
    info->stored_rows = (uint64_t)one_number(txn, query);

    query =
        info->mirror
            ? mt_sql_query(
                  txn,
                  "SELECT id, name, row_count FROM partitions WHERE collection_id = ? ORDER BY id",
                  "i", info->id)
            : mt_sql_query(txn, "SELECT ?, ?, ?", "iti", info->id, MT_DEFAULT_PARTITION,
                           (int64_t)info->stored_rows);
    EACH_ROW (mt_partition_info, partition, info->partitions, info->partition_count)
        *partition =
            (mt_partition_info){sqlite3_column_int64(query, 0), mt_sql_text(txn, query, 1, arena),
                                (uint64_t)sqlite3_column_int64(query, 2)};
}

static void read_collection(mt_txn *txn, sqlite3_stmt *row, mt_arena *arena,
                            mt_collection_record *out)
{
    *out = (mt_collection_record){
        .info.id = sqlite3_column_int64(row, 0),
        .database_id = sqlite3_column_int64(row, 1),
        .info.name = mt_sql_text(txn, row, 2, arena),
        .info.schema = mt_sql_schema(txn, row, 3, arena),
        .source_schema = mt_sql_schema(txn, row, 4, arena),
        .info.source = mt_sql_text(txn, row, 5, arena),
        .spec = mt_sql_text(txn, row, 6, arena),
        .info.spec = mt_sql_text(txn, row, 7, arena),
        .info.properties = mt_sql_pairs(txn, row, 8, arena),
        .row_sizes = mt_sql_pairs(txn, row, 9, arena),
        .info.consistency_level = sqlite3_column_int(row, 10),
        .info.mirror = sqlite3_column_int(row, 11),
        .loaded = sqlite3_column_int(row, 12),
        .info.created = (uint64_t)sqlite3_column_int64(row, 13),
        .info.updated = (uint64_t)sqlite3_column_int64(row, 14),
        .by_operator = sqlite3_column_int(row, 15),
        .function_keys = mt_sql_pairs(txn, row, 16, arena),
        .info.refreshed_ms = sqlite3_column_int64(row, 17),
    };
    out->info.schema.name = out->info.name;
    read_parts(txn, arena, &out->info);
}

void mt_tables_read_view(mt_txn *txn, mt_view *view)
{
    mt_arena *arena = &view->arena;
    sqlite3_stmt *query =
        mt_sql_query(txn, "SELECT * FROM collections ORDER BY database_id, name", "");
    EACH_ROW (mt_collection_record, collection, view->collections, view->collection_count)
        read_collection(txn, query, arena, collection);

    const mt_collection_info **infos =
        MT_NEW(arena, const mt_collection_info *, view->collection_count);
    size_t next = 0;
    query = mt_sql_query(txn, "SELECT * FROM databases ORDER BY id", "");
    EACH_ROW (mt_database_info, database, view->databases.items, view->databases.count) {
        *database = (mt_database_info){
            sqlite3_column_int64(query, 0), mt_sql_text(txn, query, 1, arena),
            mt_sql_pairs(txn, query, 2, arena), (uint64_t)sqlite3_column_int64(query, 3),
            .collections = infos ? infos + next : NULL};
        for (; infos && next < view->collection_count &&
               view->collections[next].database_id == database->id;
             next++) {
            infos[next] = &view->collections[next].info;
            database->collection_count++;
        }
    }
    mt_sql_check_arena(txn, arena);
}

static void read_identity(mt_txn *txn, sqlite3_stmt *row, int column, mt_arena *arena,
                          char out[MT_IDENTITY_SIZE])
{
    snprintf(out, MT_IDENTITY_SIZE, "%s", mt_sql_text(txn, row, column, arena));
}

void mt_tables_read_contents(mt_txn *txn, int64_t collection_id, mt_arena *arena, mt_contents *out)
{
    *out = (mt_contents){0};
    sqlite3_stmt *query = mt_sql_query(
        txn, "SELECT * FROM segments WHERE collection_id = ? ORDER BY id", "i", collection_id);
    EACH_ROW (mt_segment_record, segment, out->segments, out->segment_count) {
        segment->id = sqlite3_column_int64(query, 1);
        segment->rows = (uint64_t)sqlite3_column_int64(query, 2);
        segment->manifest_version = sqlite3_column_int64(query, 3);
        segment->delete_log_id = sqlite3_column_int64(query, 4);
        read_identity(txn, query, 5, arena, segment->fragment);
        read_identity(txn, query, 6, arena, segment->visibility);
    }
    query = mt_sql_query(txn, "SELECT * FROM overlays WHERE collection_id = ? ORDER BY id", "i",
                         collection_id);
    EACH_ROW (mt_overlay_record, overlay, out->overlays, out->overlay_count) {
        overlay->id = sqlite3_column_int64(query, 1);
        read_identity(txn, query, 2, arena, overlay->origin);
    }
    mt_sql_check_arena(txn, arena);
}

void mt_tables_read_jobs(mt_txn *txn, mt_arena *arena, mt_job_list *out)
{
    *out = (mt_job_list){0};
    sqlite3_stmt *query = mt_sql_query(txn, "SELECT * FROM jobs ORDER BY id DESC", "");
    EACH_ROW (mt_job_info, job, out->items, out->count)
        *job = (mt_job_info){
            .id = sqlite3_column_int64(query, 0),
            .collection_id = sqlite3_column_int64(query, 1),
            .database_id = sqlite3_column_int64(query, 2),
            .collection = mt_sql_text(txn, query, 3, arena),
            .source = mt_sql_text(txn, query, 4, arena),
            .spec = mt_sql_text(txn, query, 5, arena),
            .reason = mt_sql_text(txn, query, 6, arena),
            .state = (mt_job_state)sqlite3_column_int(query, 7),
            .progress = sqlite3_column_int(query, 8),
            .start_ms = sqlite3_column_int64(query, 9),
            .end_ms = sqlite3_column_int64(query, 10),
            .changes = {(size_t)sqlite3_column_int64(query, 11),
                        (size_t)sqlite3_column_int64(query, 12),
                        (size_t)sqlite3_column_int64(query, 13),
                        (size_t)sqlite3_column_int64(query, 14)},
        };
    mt_sql_check_arena(txn, arena);
}
