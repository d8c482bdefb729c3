/* Routes that create, describe, change and drop collections. */
#include "server/rest/routes.h"
#include "server/rest/schema.h"

enum { BOUNDED_CONSISTENCY = 2 };

static mt_declaration read_declaration(mt_body body, const char *name)
{
    static const char *const schema_keys[] = {"externalSource", "externalSpec"};
    for (size_t i = 0; i < MT_COUNT(schema_keys); i++)
        if (*mt_body_text(body, schema_keys[i]))
            mt_body_refuse(mt_body_member(body, schema_keys[i]), MT_EPARAM,
                           "must be set under schema");
    mt_body schema = mt_body_member(body, "schema"), params = mt_body_member(body, "params");
    mt_body_expect(params, "", "consistencyLevel shardsNum partitionsNum mmap.enabled");
    int level =
        mt_body_choice(params, "consistencyLevel", MT_CONSISTENCY_LEVELS, BOUNDED_CONSISTENCY);
    mt_declaration declaration = {
        .schema = mt_body_schema(schema),
        .source = mt_body_text(schema, "externalSource"),
        .spec = mt_body_text(schema, "externalSpec"),
        .properties = mt_body_pairs(body, "properties"),
        .consistency_level = mt_body_choice(body, "consistencyLevel", MT_CONSISTENCY_LEVELS, level),
    };
    declaration.schema.name = name;
    declaration.schema.description = mt_body_text(body, "description");
    return declaration;
}

/* As in Milvus, a collection that comes with its indexes is loaded too. */
static mt_code create(mt_rest_call *call, mt_err *err)
{
    mt_declaration declaration = read_declaration(call->body, call->ref.name);
    bool indexed = mt_body_count(mt_body_member(call->body, "indexParams"));
    MT_TRY(mt_body_check(call->body, err));
    const mt_collection_info *earlier;
    bool is_new = mt_rest_collection(call, &earlier, err) == MT_ENOCOLLECTION;
    MT_TRY(mt_collection_create(call->engine, call->ref, &declaration, err));
    mt_code rc = MT_OK;
    if (indexed && ((rc = mt_rest_create_indexes(call, err)) || (rc = mt_rest_load(call, err))) &&
        is_new)
        mt_collection_drop(call->engine, call->ref, &(mt_err){0});
    return rc;
}

static mt_code drop(mt_rest_call *call, mt_err *err)
{
    return mt_collection_drop(call->engine, call->ref, err);
}

static mt_code has(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    mt_code rc = mt_rest_collection(call, &info, err);
    mt_reply_open(call->out, "data", '{');
    mt_reply_flag(call->out, "has", rc == MT_OK);
    mt_reply_close(call->out, '}');
    return rc == MT_ENOCOLLECTION ? MT_OK : rc;
}

static mt_code list(mt_rest_call *call, mt_err *err)
{
    const mt_database_info *database;
    MT_TRY(mt_rest_database(call, &database, err));
    mt_reply_open(call->out, "data", '[');
    for (size_t i = 0; i < database->collection_count; i++)
        mt_reply_text(call->out, NULL, database->collections[i]->name);
    mt_reply_close(call->out, ']');
    return MT_OK;
}

static void add_indexes(mt_buffer *out, const mt_collection_info *info)
{
    mt_reply_open(out, "indexes", '[');
    for (size_t i = 0; i < info->index_count; i++) {
        mt_reply_open(out, NULL, '{');
        mt_reply_text(out, "indexName", info->indexes[i].name);
        mt_reply_text(out, "fieldName", info->indexes[i].field);
        mt_reply_text(out, "metricType", mt_pairs_get(info->indexes[i].params, "metric_type"));
        mt_reply_close(out, '}');
    }
    mt_reply_close(out, ']');
}

static const char *consistency_name(int level)
{
    static const char *const names[] = {"Strong", "Session", "Bounded", "Eventually", "Customized"};
    return (size_t)level < MT_COUNT(names) ? names[level] : "";
}

static mt_code describe(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    mt_load_status load;
    MT_TRY(mt_rest_collection(call, &info, err));
    MT_TRY(mt_collection_load_status(call->engine, call->ref, 0, &load, err));
    mt_buffer *out = call->out;
    mt_reply_open(out, "data", '{');
    mt_reply_text(out, "collectionName", info->name);
    mt_reply_integer(out, "collectionID", info->id);
    mt_reply_schema(out, &info->schema);
    mt_reply_names(out, "aliases", info->aliases);
    add_indexes(out, info);
    mt_reply_text(out, "load", mt_rest_load_state_name(load.state));
    mt_reply_integer(out, "shardsNum", 1);
    mt_reply_integer(out, "partitionsNum", (int64_t)info->partition_count);
    mt_reply_text(out, "consistencyLevel", consistency_name(info->consistency_level));
    mt_reply_pairs(out, "properties", info->properties);
    mt_reply_text(out, "externalSource", info->source);
    mt_reply_text(out, "externalSpec", info->spec);
    mt_reply_close(out, '}');
    return MT_OK;
}

static mt_code get_stats(mt_rest_call *call, mt_err *err)
{
    const mt_collection_info *info;
    MT_TRY(mt_rest_collection(call, &info, err));
    mt_reply_open(call->out, "data", '{');
    mt_reply_integer(call->out, "rowCount", (int64_t)info->stored_rows);
    mt_reply_close(call->out, '}');
    return MT_OK;
}

static mt_code rename_collection(mt_rest_call *call, mt_err *err)
{
    mt_ref to = {mt_body_text(call->body, "newDbName"),
                 mt_body_text(call->body, "newCollectionName")};
    MT_TRY(mt_body_check(call->body, err));
    return mt_collection_rename(call->engine, call->ref, to, err);
}

static mt_code alter(mt_rest_call *call, mt_err *err)
{
    mt_pairs set = mt_body_pairs(call->body, "properties");
    mt_names unset = mt_body_names(call->body, "propertyKeys");
    MT_TRY(mt_body_check(call->body, err));
    return mt_collection_alter(call->engine, call->ref, set, unset, err);
}

static mt_code add_field(mt_rest_call *call, mt_err *err)
{
    mt_field field = mt_body_field(mt_body_member(call->body, "schema"));
    MT_TRY(mt_body_check(call->body, err));
    return mt_collection_add_field(call->engine, call->ref, &field, err);
}

const mt_rest_handler mt_collection_routes[] = {
    {"collections/create", MT_ROUTE_CHANGE, create, "collectionName schema",
     "indexParams properties params description consistencyLevel externalSource externalSpec"},
    {"collections/drop", MT_ROUTE_CHANGE, drop, "collectionName", ""},
    {"collections/has", MT_ROUTE_DESCRIBE, has, "collectionName", ""},
    {"collections/list", MT_ROUTE_DESCRIBE, list, "", ""},
    {"collections/describe", MT_ROUTE_DESCRIBE, describe, "collectionName", ""},
    {"collections/get_stats", MT_ROUTE_DESCRIBE, get_stats, "collectionName", ""},
    {"collections/rename", MT_ROUTE_CHANGE, rename_collection, "collectionName newCollectionName",
     "newDbName"},
    {"collections/alter_properties", MT_ROUTE_CHANGE, alter, "collectionName properties", ""},
    {"collections/drop_properties", MT_ROUTE_CHANGE, alter, "collectionName propertyKeys", ""},
    {"collections/fields/add", MT_ROUTE_CHANGE, add_field, "collectionName schema", ""},
    {0},
};
