#pragma once

#include "function/function.h"
#include "segment/site.h"

/* Readies a function of the collection's schema, or of its source's, with the key that is due to
 * it: the client's own, or else the process's if that may be lent. */
mt_code mt_collection_runner(const mt_site *site, const mt_collection_record *collection,
                             const mt_schema *schema, const mt_function *function, mt_arena *arena,
                             mt_runner *out, mt_err *err);
