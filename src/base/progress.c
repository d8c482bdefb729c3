#include "base/progress.h"

#include "base/clock.h"

enum { ALMOST_DONE = 99 }; /* Only the task's owner can say 100. */

void mt_progress_phase(mt_progress *progress, int share, uint64_t work)
{
    progress->percent = progress->phase_start = progress->phase_end;
    progress->phase_end += (ALMOST_DONE - progress->phase_end) * share / 100;
    progress->phase_work = MT_MAX(work, 1);
    progress->phase_done = 0;
}

mt_code mt_progress_step(mt_progress *progress, uint64_t work, mt_err *err)
{
    uint64_t done = atomic_fetch_add(&progress->phase_done, work) + work;
    double part = (double)done / (double)MT_MAX(progress->phase_work, MT_MAX(done, 1));
    int percent =
        progress->phase_start + (int)(part * (progress->phase_end - progress->phase_start));
    int seen = progress->percent;
    while (seen < percent && !atomic_compare_exchange_weak(&progress->percent, &seen, percent))
        continue;
    if (progress->cancelled)
        return mt_fail(err, MT_ECANCELLED,
                       "cancelled: the collection was dropped or the server is stopping");
    if (progress->deadline && mt_steady_ms() >= progress->deadline)
        return mt_fail(err, MT_ETIMEOUT, MT_TIMED_OUT);
    return MT_OK;
}
