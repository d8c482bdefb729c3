/* Databases, collections, segments, indexes, jobs and IDs, in SQLite.
 *
 * A change is a transaction: begin, any of the mt_txn calls, end. One runs at a time. The first
 * failure sticks and is reported by mt_txn_end, so the calls between return nothing. */
#pragma once

#include "catalog/view.h"

typedef struct mt_catalog mt_catalog;
typedef struct mt_txn mt_txn;

/* A NULL folder keeps the catalog in memory. Only one catalog at a time can have a folder open. */
mt_code mt_catalog_open(const char *folder, mt_catalog **out, mt_err *err);
void mt_catalog_close(mt_catalog *catalog);

/* The caller releases it. */
mt_view *mt_catalog_view(mt_catalog *catalog);

mt_code mt_catalog_contents(mt_catalog *catalog, int64_t collection_id, mt_arena *arena,
                            mt_contents *out, mt_err *err);
mt_code mt_catalog_jobs(mt_catalog *catalog, mt_arena *arena, mt_job_list *out, mt_err *err);

/* False from a failed commit until the next good one. Meanwhile a restart could find either
 * state, so the files of both must stay. */
bool mt_catalog_is_certain(mt_catalog *catalog);

mt_txn *mt_txn_begin(mt_catalog *catalog);

/* Commits if rc is MT_OK and nothing failed; else undoes everything. Returns the outcome. */
mt_code mt_txn_end(mt_txn *txn, mt_code rc, mt_err *err);

/* The state before the transaction; valid until it ends. */
const mt_view *mt_txn_view(const mt_txn *txn);

/* The first of `count` consecutive IDs that were never given before. */
int64_t mt_txn_take_ids(mt_txn *txn, size_t count);

/* A save inserts or replaces, by ID. A collection's aliases, indexes and contents are apart. */
void mt_txn_save_database(mt_txn *txn, const mt_database_info *database);
void mt_txn_drop_database(mt_txn *txn, int64_t id);
void mt_txn_save_collection(mt_txn *txn, const mt_collection_record *collection);
void mt_txn_drop_collection(mt_txn *txn, int64_t id);
void mt_txn_save_contents(mt_txn *txn, int64_t collection_id, const mt_contents *contents);
void mt_txn_save_partitions(mt_txn *txn, int64_t collection_id, const mt_partition_info *partitions,
                            size_t count);
void mt_txn_save_alias(mt_txn *txn, int64_t database_id, const char *alias, int64_t collection_id);
void mt_txn_drop_alias(mt_txn *txn, int64_t database_id, const char *alias);
void mt_txn_save_index(mt_txn *txn, int64_t collection_id, const mt_index_info *index);
void mt_txn_drop_index(mt_txn *txn, int64_t id);
void mt_txn_save_job(mt_txn *txn, const mt_job_info *job);
void mt_txn_drop_job(mt_txn *txn, int64_t id);
