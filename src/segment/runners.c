#include "segment/runners.h"

#include <stdlib.h>

mt_code mt_collection_runner(const mt_site *site, const mt_collection_record *collection,
                             const mt_schema *schema, const mt_function *function, mt_arena *arena,
                             mt_runner *out, mt_err *err)
{
    /* A source may have a function of the same name, with another endpoint. */
    const char *key = schema == &collection->source_schema
                          ? NULL
                          : mt_pairs_get(collection->function_keys, function->name);
    if (!key && (collection->by_operator || mt_access_lends_credentials(site->access)))
        key = getenv("MTABLE_EMBEDDING_KEY");
    return mt_runner_compile(schema, function, site->access, key, arena, out, err);
}
