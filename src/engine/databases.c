#include "engine/engine.h"
#include "model/schema.h"

mt_code mt_properties_change(mt_pairs properties, mt_pairs set, mt_names unset, mt_arena *arena,
                             mt_pairs *out, mt_err *err)
{
    mt_pair *kept = MT_NEW(arena, mt_pair, properties.count + set.count);
    if (!kept)
        return mt_out_of_memory(err);
    *out = (mt_pairs){kept, 0};
    for (size_t i = 0; i < properties.count + set.count; i++) {
        mt_pair pair = i < properties.count ? properties.items[i] : set.items[i - properties.count];
        const char *last = mt_pairs_get(set, pair.key);
        if (!mt_pairs_get(*out, pair.key) && (last || !mt_names_contain(unset, pair.key)))
            kept[out->count++] = (mt_pair){pair.key, last ? last : pair.value};
        if (out->count > MT_MAX_PAIRS || set.count > MT_MAX_PAIRS)
            return mt_fail(err, MT_ETOOLARGE, "more than %d properties", MT_MAX_PAIRS);
    }
    return MT_OK;
}

mt_code mt_database_create(mt_engine *engine, const char *name, mt_pairs properties, mt_err *err)
{
    MT_TRY(mt_check_name("database", name, MT_EDATABASENAME, err));
    mt_arena scratch = {0};
    mt_database_info database = {.name = name, .created = mt_timestamp(engine)};
    const mt_database_info *existing;
    mt_txn *txn = mt_txn_begin(engine->catalog);
    mt_code rc = mt_view_database(mt_txn_view(txn), name, &existing, err)
                     ? mt_properties_change((mt_pairs){0}, properties, (mt_names){0}, &scratch,
                                            &database.properties, err)
                     : mt_fail(err, MT_EPARAM, "database %s already exists", name);
    if (!rc) {
        database.id = mt_txn_take_ids(txn, 1);
        mt_txn_save_database(txn, &database);
    }
    mt_arena_release(&scratch);
    return mt_txn_end(txn, rc, err);
}

static mt_code drop_in(mt_txn *txn, const char *name, mt_err *err)
{
    const mt_database_info *database;
    if (mt_view_database(mt_txn_view(txn), name, &database, err))
        return MT_OK;
    if (strcmp(database->name, MT_DEFAULT_DATABASE) == 0)
        return mt_fail(err, MT_EPARAM, "the default database cannot be dropped");
    if (database->collection_count)
        return mt_fail(err, MT_EPARAM, "database %s is not empty; drop its collections first",
                       name);
    mt_txn_drop_database(txn, database->id);
    return MT_OK;
}

mt_code mt_database_drop(mt_engine *engine, const char *name, mt_err *err)
{
    mt_txn *txn = mt_txn_begin(engine->catalog);
    return mt_txn_end(txn, drop_in(txn, name, err), err);
}

mt_code mt_database_alter(mt_engine *engine, const char *name, mt_pairs set, mt_names unset,
                          mt_err *err)
{
    mt_arena scratch = {0};
    mt_txn *txn = mt_txn_begin(engine->catalog);
    const mt_database_info *stored;
    mt_code rc = mt_view_database(mt_txn_view(txn), name, &stored, err);
    if (!rc) {
        mt_database_info database = *stored;
        if (!(rc = mt_properties_change(stored->properties, set, unset, &scratch,
                                        &database.properties, err)))
            mt_txn_save_database(txn, &database);
    }
    mt_arena_release(&scratch);
    return mt_txn_end(txn, rc, err);
}

mt_code mt_database_describe(mt_engine *engine, const char *name, const mt_database_info **out,
                             mt_err *err)
{
    mt_answer *answer = mt_answer_new(mt_catalog_view(engine->catalog), sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    const mt_database_info *database;
    mt_code rc = mt_view_database(answer->view, name, &database, err);
    if (!rc)
        *(mt_database_info *)mt_answer_body(answer) = *database;
    *out = mt_answer_give(answer, rc);
    return rc;
}

mt_code mt_database_list_all(mt_engine *engine, const mt_database_list **out, mt_err *err)
{
    mt_answer *answer = mt_answer_new(mt_catalog_view(engine->catalog), sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    *(mt_database_list *)mt_answer_body(answer) = answer->view->databases;
    *out = mt_answer_give(answer, MT_OK);
    return MT_OK;
}
