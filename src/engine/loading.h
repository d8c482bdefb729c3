/* Getting a collection's version into memory, and swapping it. */
#pragma once

#include "engine/engine.h"

/* For start-up: loads, in the background, the collections that were loaded before. */
mt_code mt_loading_resume(mt_engine *engine, mt_err *err);

/* The version to read. If the collection is meant to be loaded but is not, this waits or tries
 * again, so a collection heals when its source returns. */
mt_code mt_loading_acquire(mt_engine *engine, mt_handle *handle, mt_version **out, mt_err *err);

/* The slot's `work` is held for the rest. */

/* Whether a change to the collection must come with a loaded version. */
bool mt_loading_in_use(mt_engine *engine, const mt_handle *handle);

/* Loads a version that shares what it can with the slot's present one. */
mt_code mt_loading_prepare(mt_engine *engine, mt_slot *slot, const mt_collection_record *record,
                           const mt_contents *contents, mt_progress *progress, mt_version **out,
                           mt_err *err);

/* Makes it the version that requests get, unless the collection has been released meanwhile.
 * Gives the version that the caller must now release. */
mt_version *mt_loading_install(mt_engine *engine, mt_slot *slot, mt_version *version);

/* If memory was freed, keeps in it the columns that did not fit before. */
void mt_loading_top_up(mt_engine *engine);

/* True from a request to load until a release. */
bool mt_loading_is_wanted(mt_engine *engine, const mt_slot *slot);
