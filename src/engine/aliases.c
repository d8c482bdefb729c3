/* Aliases share their database's namespace with its collections. */
#include "engine/engine.h"
#include "model/schema.h"

static mt_code point(mt_txn *txn, mt_ref collection, const char *alias, bool moving, mt_err *err)
{
    const mt_database_info *database;
    MT_TRY(mt_check_name("alias", alias, MT_EPARAM, err));
    MT_TRY(mt_view_database(mt_txn_view(txn), collection.database, &database, err));
    const mt_collection_record *target = mt_view_by_name(database, collection.name);
    const mt_collection_record *before = mt_view_by_alias(database, alias);
    if (!target)
        return mt_fail(err, MT_ENOCOLLECTION,
                       "collection not found[database=%s][collection=%.255s]", database->name,
                       collection.name);
    if (mt_view_by_name(database, alias))
        return mt_fail(err, MT_EALIASCONFLICT,
                       "alias and collection name conflict: %s is a collection", alias);
    if (moving && !before)
        return mt_fail(err, MT_ENOALIAS, "alias not found[database=%s][alias=%s]", database->name,
                       alias);
    if (!moving && before && before != target)
        return mt_fail(err, MT_EALIASEXISTS, "alias already exist: %s names collection %s", alias,
                       before->info.name);
    mt_txn_save_alias(txn, database->id, alias, target->info.id);
    return MT_OK;
}

mt_code mt_alias_create(mt_engine *engine, mt_ref collection, const char *alias, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    return mt_txn_end(txn, point(txn, collection, alias, false, err), err);
}

mt_code mt_alias_move(mt_engine *engine, mt_ref collection, const char *alias, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    return mt_txn_end(txn, point(txn, collection, alias, true, err), err);
}

mt_code mt_alias_drop(mt_engine *engine, mt_ref alias, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    const mt_database_info *database;
    mt_code rc = mt_view_database(mt_txn_view(txn), alias.database, &database, err);
    if (!rc)
        mt_txn_drop_alias(txn, database->id, alias.name);
    return mt_txn_end(txn, rc, err);
}
