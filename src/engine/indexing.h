/* Builds a loaded collection's indexes on a thread of its own. Reads use what is there so far. */
#pragma once

#include "engine/engine.h"

/* For when work under way may no longer be wanted: the version changed, or an index was dropped.
 * What was built stays. */
void mt_indexing_restart(mt_engine *engine, mt_slot *slot);

/* For when there may be more to build: an index was created, or memory was freed. */
void mt_indexing_resume(mt_engine *engine, mt_slot *slot);
