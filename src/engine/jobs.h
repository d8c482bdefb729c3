/* Refresh jobs. The engine's list is the truth while it runs, so that a job can fail even when
 * the disk is full; the catalog keeps a copy for the next start. */
#pragma once

#include "engine/engine.h"

/* For start-up: reads the stored jobs, and fails those that were interrupted. */
mt_code mt_jobs_recover(mt_engine *engine, mt_err *err);

/* Forgets the jobs that ended longer ago than the retention time. */
void mt_jobs_expire(mt_engine *engine);
void mt_jobs_free(mt_engine *engine);

/* Refreshes the collection from its own source as a job would, but on this thread. */
mt_code mt_jobs_refresh_now(mt_engine *engine, const mt_handle *handle, mt_err *err);
