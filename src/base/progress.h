/* How far a long task has come, and the way to stop it. Starts as {0}. One thread opens each
 * phase; any thread may step, read or cancel. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

#define MT_TIMED_OUT "timed out; --refresh-timeout sets the limit"

typedef struct {
    atomic_int percent;
    atomic_bool cancelled;
    int64_t deadline; /* In mt_steady_ms; 0 for none. */
    int phase_start, phase_end;
    uint64_t phase_work;
    atomic_uint_least64_t phase_done;
} mt_progress;

/* Opens a phase whose work takes `share` percent of what is left. */
void mt_progress_phase(mt_progress *progress, int share, uint64_t work);

/* Counts work as done. Fails if the task should stop. */
mt_code mt_progress_step(mt_progress *progress, uint64_t work, mt_err *err);
