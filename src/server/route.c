#include "server/route.h"

#include "base/error.h"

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
