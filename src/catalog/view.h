/* An immutable copy of the catalog's databases, collections, aliases and indexes. Requests read a
 * view, so they never wait for a transaction. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "catalog/records.h"

#define MT_DEFAULT_DATABASE "default"

typedef struct {
    atomic_size_t references;
    mt_arena arena;
    mt_database_list databases;
    const mt_collection_record *collections;
    size_t collection_count;
} mt_view;

/* Accepts NULL. */
void mt_view_release(mt_view *view);

/* A blank name is the default database. */
mt_code mt_view_database(const mt_view *view, const char *name, const mt_database_info **out,
                         mt_err *err);

/* These give NULL if there is none. */
const mt_collection_record *mt_view_by_id(const mt_view *view, int64_t id);
const mt_collection_record *mt_view_by_name(const mt_database_info *database, const char *name);
const mt_collection_record *mt_view_by_alias(const mt_database_info *database, const char *alias);

/* By name or by alias. */
mt_code mt_view_collection(const mt_view *view, const char *database, const char *name,
                           const mt_collection_record **out, mt_err *err);
