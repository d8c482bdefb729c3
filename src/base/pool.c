/* One mutex guards the list of open loops and each loop's lanes and error. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"

typedef struct loop {
    struct loop *older;
    mt_task *task;
    void *context;
    mt_interrupt interrupt;
    size_t count;
    atomic_size_t next;
    size_t lanes_given, helpers;
    size_t failed_index; /* count while nothing has failed. */
    mt_err *err;
} loop;

struct mt_pool {
    pthread_mutex_t lock;
    pthread_cond_t work, helper_left;
    loop *newest;
    bool closing;
    size_t thread_count;
    pthread_t threads[];
};

static void run_tasks(mt_pool *pool, loop *l, size_t lane)
{
    for (size_t index; (index = atomic_fetch_add(&l->next, 1)) < l->count;) {
        mt_err err;
        if (l->task(l->context, index, lane, &err) == MT_OK)
            continue;
        atomic_store(&l->next, l->count);
        pthread_mutex_lock(&pool->lock);
        if (index < l->failed_index) {
            l->failed_index = index;
            *l->err = err;
        }
        pthread_mutex_unlock(&pool->lock);
    }
}

/* A thread leaves a loop only when it has no task left, so it takes at most one lane of each. */
static void *help(void *argument)
{
    mt_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        loop *l = pool->newest;
        while (l && atomic_load(&l->next) >= l->count)
            l = l->older;
        if (!l) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        size_t lane = l->lanes_given++;
        l->helpers++;
        pthread_mutex_unlock(&pool->lock);
        mt_thread_interrupt = l->interrupt;
        run_tasks(pool, l, lane);
        pthread_mutex_lock(&pool->lock);
        if (--l->helpers == 0)
            pthread_cond_broadcast(&pool->helper_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

mt_code mt_pool_run(mt_pool *pool, size_t count, mt_task *task, void *context, mt_err *err)
{
    if (count < 2 || !pool || pool->thread_count == 0) {
        for (size_t index = 0; index < count; index++)
            MT_TRY(task(context, index, 0, err));
        return MT_OK;
    }
    loop l = {.task = task,
              .context = context,
              .interrupt = mt_thread_interrupt,
              .count = count,
              .lanes_given = 1,
              .failed_index = count,
              .err = err};
    pthread_mutex_lock(&pool->lock);
    l.older = pool->newest;
    pool->newest = &l;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);

    run_tasks(pool, &l, 0);

    pthread_mutex_lock(&pool->lock);
    loop **link = &pool->newest;
    while (*link != &l)
        link = &(*link)->older;
    *link = l.older;
    while (l.helpers)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return l.failed_index < count ? mt_failure_code(err) : MT_OK;
}

mt_code mt_pool_open(size_t threads, mt_pool **out, mt_err *err)
{
    cpu_set_t usable;
    if (threads == 0)
        threads = sched_getaffinity(0, sizeof usable, &usable) ? 1 : (size_t)CPU_COUNT(&usable);
    mt_pool *pool = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!(*out = pool))
        return mt_out_of_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pthread_cond_init(&pool->helper_left, NULL);
    for (; pool->thread_count + 1 < threads; pool->thread_count++) {
        int error = pthread_create(&pool->threads[pool->thread_count], NULL, help, pool);
        if (error) {
            mt_pool_close(pool);
            *out = NULL;
            return mt_fail(err, MT_EMEMORY, "cannot start %zu threads: %s", threads,
                           strerror(error));
        }
    }
    return MT_OK;
}

void mt_pool_close(mt_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

size_t mt_pool_lanes(const mt_pool *pool)
{
    return pool->thread_count + 1;
}
