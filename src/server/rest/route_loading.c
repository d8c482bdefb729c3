/* Routes that load and release collections. */
#include "server/rest/routes.h"

const char *mt_rest_load_state_name(mt_load_state state)
{
    return state == MT_LOADED    ? "LoadStateLoaded"
           : state == MT_LOADING ? "LoadStateLoading"
                                 : "LoadStateNotLoad";
}

mt_code mt_rest_load(mt_rest_call *call, mt_err *err)
{
    MT_TRY(mt_route_load(call->engine, call->ref, call->read_only, err));
    return mt_route_await_load(call->engine, call->ref, &(int){0}, err);
}

static mt_code release(mt_rest_call *call, mt_err *err)
{
    return mt_collection_release(call->engine, call->ref, err);
}

static mt_code get_load_state(mt_rest_call *call, mt_err *err)
{
    mt_load_status status;
    MT_TRY(mt_collection_load_status(call->engine, call->ref, 0, &status, err));
    mt_reply_open(call->out, "data", '{');
    mt_reply_text(call->out, "loadState", mt_rest_load_state_name(status.state));
    if (status.state != MT_NOT_LOADED)
        mt_reply_integer(call->out, "loadProgress", status.progress);
    mt_reply_close(call->out, '}');
    if (status.state == MT_NOT_LOADED && status.failure.code)
        mt_reply_text(call->out, "message", status.failure.message);
    return MT_OK;
}

/* All of a collection's partitions are loaded together, so naming some changes nothing. */
const mt_rest_handler mt_load_routes[] = {
    {"collections/load", MT_ROUTE_LOAD, mt_rest_load, "collectionName", ""},
    {"collections/refresh_load", MT_ROUTE_LOAD, mt_rest_load, "collectionName", ""},
    {"collections/release", MT_ROUTE_CHANGE, release, "collectionName", ""},
    {"collections/get_load_state", MT_ROUTE_DESCRIBE, get_load_state, "collectionName",
     "partitionNames"},
    {0},
};
