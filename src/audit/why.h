/* Every stored row of a key, and what hides it. */
#pragma once

#include "mtable/audit.h"
#include "segment/version.h"

/* The version is a mirror of the source, which has been explored. The history lives in the arena.
 */
mt_code mt_why_key(const mt_version *version, const mt_source *source, const char *key,
                   mt_arena *arena, mt_key_history *out, mt_err *err);
