#include "server/route.h"

#include "base/error.h"

/* Clients sleep between polls, so a short wait here lets small loads end at the first one. */
enum { LOAD_WAIT_MS = 500 };

mt_code mt_route_load(mt_engine *engine, mt_ref ref, bool read_only, mt_err *err)
{
    if (!read_only)
        return mt_collection_load(engine, ref, err);
    mt_load_status status;
    MT_TRY(mt_collection_load_status(engine, ref, 0, &status, err));
    return status.state == MT_NOT_LOADED
               ? mt_fail(
                     err, MT_EFORBIDDEN,
                     "permission denied: this token is read-only, and collection %s is not loaded",
                     ref.name)
               : MT_OK;
}

mt_code mt_route_await_load(mt_engine *engine, mt_ref ref, int *progress, mt_err *err)
{
    mt_load_status status;
    MT_TRY(mt_collection_load_status(engine, ref, LOAD_WAIT_MS, &status, err));
    *progress = status.progress;
    if (status.state != MT_NOT_LOADED)
        return MT_OK;
    if (status.failure.code)
        return mt_fail(err, status.failure.code, "%s", status.failure.message);
    return mt_fail(err, MT_ENOTLOADED, "collection not loaded[collection=%s]", ref.name);
}
