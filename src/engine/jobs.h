/* The records of refresh jobs. The engine's list is the truth while it runs, so that a job can
 * fail even when the disk is full; the catalog keeps a copy for the next start. */
#pragma once

#include "engine/engine.h"

/* Guarded by the engine's lock once it is listed, except for what never changes. */
struct mt_job {
    mt_job *next;
    mt_job_info info;
    mt_arena arena;
    mt_progress progress;
    mt_err failure;
    bool running;    /* Its thread still uses it. */
    bool publishing; /* It can no longer time out. */
    /* For its thread. */
    mt_handle handle;
    const char *spec;
    bool by_operator;
};

/* Copies the info. NULL when memory runs out. */
mt_job *mt_job_new(const mt_job_info *info, const char *spec);
void mt_job_free(mt_job *job);

/* With the lock held. */
void mt_job_enlist(mt_engine *engine, mt_job *job);

/* With the lock held: shows that a running job has ended, unless it has timed out already. */
void mt_job_end(mt_job *job, const mt_job_info *ended);

/* The reason is borrowed. */
mt_job_info mt_job_as_failed(mt_job_info info, int progress, const char *reason);

/* If this fails, the next start finds the job interrupted. */
void mt_job_try_to_save(mt_engine *engine, const mt_job_info *info);

/* For start-up: reads the stored jobs, and fails those that were interrupted. */
mt_code mt_jobs_recover(mt_engine *engine, mt_err *err);

/* Fails the jobs that are past their deadline, and forgets those that ended long ago. */
void mt_jobs_expire(mt_engine *engine);
void mt_jobs_free(mt_engine *engine);
