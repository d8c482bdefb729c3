#include "catalog/view.h"

#include <stdlib.h>

#include "base/text.h"

void mt_view_release(mt_view *view)
{
    if (view && atomic_fetch_sub(&view->references, 1) == 1) {
        mt_arena_release(&view->arena);
        free(view);
    }
}

mt_code mt_view_database(const mt_view *view, const char *name, const mt_database_info **out,
                         mt_err *err)
{
    name = mt_is_blank(name) ? MT_DEFAULT_DATABASE : name;
    for (size_t i = 0; i < view->databases.count; i++) {
        *out = &view->databases.items[i];
        if (strcmp((*out)->name, name) == 0)
            return MT_OK;
    }
    return mt_fail(err, MT_ENODATABASE, "database not found[database=%.255s]", name);
}

const mt_collection_record *mt_view_by_id(const mt_view *view, int64_t id)
{
    for (size_t i = 0; i < view->collection_count; i++)
        if (view->collections[i].info.id == id)
            return &view->collections[i];
    return NULL;
}

const mt_collection_record *mt_view_by_name(const mt_database_info *database, const char *name)
{
    for (size_t i = 0; name && i < database->collection_count; i++)
        if (strcmp(database->collections[i]->name, name) == 0)
            return (const mt_collection_record *)database->collections[i];
    return NULL;
}

const mt_collection_record *mt_view_by_alias(const mt_database_info *database, const char *alias)
{
    for (size_t i = 0; alias && i < database->collection_count; i++)
        if (mt_names_contain(database->collections[i]->aliases, alias))
            return (const mt_collection_record *)database->collections[i];
    return NULL;
}

mt_code mt_view_collection(const mt_view *view, const char *database, const char *name,
                           const mt_collection_record **out, mt_err *err)
{
    const mt_database_info *found;
    MT_TRY(mt_view_database(view, database, &found, err));
    if ((*out = mt_view_by_name(found, name)) || (*out = mt_view_by_alias(found, name)))
        return MT_OK;
    return mt_fail(err, MT_ENOCOLLECTION, "collection not found[database=%s][collection=%.255s]",
                   found->name, name ? name : "");
}
