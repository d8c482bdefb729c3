/* Threads that share out loops. The caller works on its own loop too, so a loop always advances,
 * however busy the pool is, and loops may nest. */
#pragma once

#include "base/error.h"

typedef struct mt_pool mt_pool;

/* `lane` is below mt_pool_lanes, and no two running tasks of one loop share it. */
typedef mt_code mt_task(void *context, size_t index, size_t lane, mt_err *err);

/* `threads` counts the caller; 0 means every processor that the process may use. */
mt_code mt_pool_open(size_t threads, mt_pool **out, mt_err *err);
void mt_pool_close(mt_pool *pool);
size_t mt_pool_lanes(const mt_pool *pool);

/* Thread-safe. Runs task for each index below count and waits. After a failure no more tasks
 * start, and the error is that of the lowest index that failed. Without a pool the caller runs them
 * all. */
mt_code mt_pool_run(mt_pool *pool, size_t count, mt_task *task, void *context, mt_err *err);
