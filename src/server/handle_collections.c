/* Calls that create, describe, change and drop collections. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "server/wire_schema.h"

static mt_code create_collection(mt_call *call, mt_err *err)
{
    const Wire__CreateCollectionRequest *request = call->request;
    if (!request->schema)
        return mt_fail(err, MT_EPARAM, "the request has no schema");
    mt_declaration declaration = {mt_schema_from_wire(call, request->schema),
                                  request->schema->external_source, request->schema->external_spec,
                                  WIRE_PAIRS(call, request, properties),
                                  request->consistency_level};
    MT_TRY(mt_arena_check(&call->arena, err));
    return mt_collection_create(call->engine, WIRE_REF(call, request), &declaration, err);
}

static mt_code drop_collection(mt_call *call, mt_err *err)
{
    return mt_collection_drop(call->engine, WIRE_REF(call, (const Wire__Collection *)call->request),
                              err);
}

static mt_code has_collection(mt_call *call, mt_err *err)
{
    const mt_collection_info *info;
    mt_code rc = mt_call_collection(call, WIRE_REF(call, (const Wire__Collection *)call->request),
                                    &info, err);
    ((Wire__BoolReply *)call->reply)->value = rc == MT_OK;
    return rc == MT_ENOCOLLECTION ? MT_OK : rc;
}

static mt_code find_by_id(mt_call *call, const Wire__DescribeCollectionRequest *request,
                          const mt_collection_info **out, mt_err *err)
{
    const mt_database_info *database;
    MT_TRY(mt_call_database_info(call, request->db_name, &database, err));
    for (size_t i = 0; i < database->collection_count; i++)
        if ((*out = database->collections[i])->id == request->collection_id)
            return MT_OK;
    return mt_fail(err, MT_ENOCOLLECTION, "collection not found[collection=%" PRId64 "]",
                   request->collection_id);
}

static mt_code describe_collection(mt_call *call, mt_err *err)
{
    const Wire__DescribeCollectionRequest *request = call->request;
    Wire__CollectionReply *reply = call->reply;
    const mt_collection_info *info;
    MT_TRY(*request->collection_name ? mt_call_collection(call, WIRE_REF(call, request), &info, err)
                                     : find_by_id(call, request, &info, err));
    reply->schema = mt_schema_to_wire(call, info);
    reply->collection_id = info->id;
    reply->collection_name = (char *)info->name;
    reply->db_name = (char *)mt_call_database(call, request->db_name);
    reply->created_timestamp = info->created;
    reply->created_utc_timestamp = info->created >> MT_TIMESTAMP_COUNTER_BITS;
    reply->update_timestamp = info->updated;
    reply->shards_num = 1;
    reply->num_partitions = (int64_t)info->partition_count;
    reply->consistency_level = info->consistency_level;
    reply->aliases = (char **)info->aliases.items;
    reply->n_aliases = info->aliases.count;
    WIRE_SET_PAIRS(call, reply, properties, info->properties);
    return MT_OK;
}

static mt_code show_collections(mt_call *call, mt_err *err)
{
    const mt_database_info *database;
    MT_TRY(mt_call_database_info(call, ((const Wire__Database *)call->request)->db_name, &database,
                                 err));
    Wire__CollectionsReply *reply = call->reply;
    for (size_t i = 0; i < database->collection_count; i++) {
        const mt_collection_info *info = database->collections[i];
        WIRE_ADD(call, reply, collection_names, (char *)info->name);
        WIRE_ADD(call, reply, collection_ids, info->id);
        WIRE_ADD(call, reply, created_timestamps, info->created);
        WIRE_ADD(call, reply, created_utc_timestamps, info->created >> MT_TIMESTAMP_COUNTER_BITS);
    }
    return MT_OK;
}

static mt_code get_statistics(mt_call *call, mt_err *err)
{
    const mt_collection_info *info;
    MT_TRY(mt_call_collection(call, WIRE_REF(call, (const Wire__Collection *)call->request), &info,
                              err));
    mt_pair rows = {"row_count", mt_arena_format(&call->arena, "%" PRIu64, info->stored_rows)};
    WIRE_SET_PAIRS(call, (Wire__StatisticsReply *)call->reply, stats, ((mt_pairs){&rows, 1}));
    return MT_OK;
}

static mt_code rename_collection(mt_call *call, mt_err *err)
{
    const Wire__Rename *request = call->request;
    return mt_collection_rename(
        call->engine, (mt_ref){mt_call_database(call, request->db_name), request->old_name},
        (mt_ref){request->new_db_name, request->new_name}, err);
}

static mt_code alter_collection(mt_call *call, mt_err *err)
{
    const Wire__AlterCollectionRequest *request = call->request;
    mt_pairs properties = WIRE_PAIRS(call, request, properties);
    MT_TRY(mt_arena_check(&call->arena, err));
    return mt_collection_alter(call->engine, WIRE_REF(call, request), properties,
                               WIRE_NAMES(request, delete_keys), err);
}

static mt_code add(mt_call *call, mt_ref ref, const Wire__Field *wire, mt_err *err)
{
    if (!wire)
        return mt_fail(err, MT_EPARAM, "the request has no field");
    mt_field field = mt_field_from_wire(call, wire);
    MT_TRY(mt_arena_check(&call->arena, err));
    return mt_collection_add_field(call->engine, ref, &field, err);
}

static mt_code add_field(mt_call *call, mt_err *err)
{
    const Wire__AddField *request = call->request;
    return add(call, WIRE_REF(call, request), request->schema, err);
}

static mt_code alter_schema(mt_call *call, mt_err *err)
{
    const Wire__AlterSchema *request = call->request;
    const Wire__Addition *addition = request->action ? request->action->add_request : NULL;
    if (!addition || addition->n_field_infos != 1 || addition->n_func_schema ||
        *addition->field_infos[0]->index_name || addition->field_infos[0]->n_extra_params)
        return mt_refuse_write("a schema change other than adding one mapped field", err);
    return add(call, WIRE_REF(call, request), addition->field_infos[0]->field_schema, err);
}

const mt_handler mt_collection_handlers[] = {
    {"CreateCollection", create_collection},
    {"DropCollection", drop_collection},
    {"HasCollection", has_collection},
    {"DescribeCollection", describe_collection},
    {"ShowCollections", show_collections},
    {"GetCollectionStatistics", get_statistics},
    {"RenameCollection", rename_collection},
    {"AlterCollection", alter_collection},
    {"AddCollectionField", add_field},
    {"AlterCollectionSchema", alter_schema},

    {NULL, NULL},
};
