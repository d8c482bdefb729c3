#include "server/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* More than processors, since a call may be waiting for a load or for the disk. */
enum { WORKER_COUNT = 32 };

typedef struct {
    mt_exchange *first, *last;
} queue;

struct mt_workers {
    mt_engine *engine;
    void (*done)(mt_exchange *);
    struct event *answered_event;
    pthread_mutex_t lock;
    pthread_cond_t submitted;
    queue waiting, answered;
    bool stopping;
    size_t count;
    pthread_t threads[WORKER_COUNT];
};

static void push(queue *q, mt_exchange *exchange)
{
    exchange->next = NULL;
    *(q->first ? &q->last->next : &q->first) = exchange;
    q->last = exchange;
}

static void *work(void *argument)
{
    mt_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (workers->waiting.first || !workers->stopping) {
        mt_exchange *exchange = workers->waiting.first;
        if (!exchange) {
            pthread_cond_wait(&workers->submitted, &workers->lock);
            continue;
        }
        workers->waiting.first = exchange->next;
        pthread_mutex_unlock(&workers->lock);
        mt_exchange_answer(workers->engine, exchange);
        pthread_mutex_lock(&workers->lock);
        push(&workers->answered, exchange);
        event_active(workers->answered_event, 0, 0);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void deliver(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    mt_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    mt_exchange *exchange = workers->answered.first;
    workers->answered.first = NULL;
    pthread_mutex_unlock(&workers->lock);
    for (mt_exchange *next; exchange; exchange = next) {
        next = exchange->next;
        workers->done(exchange);
    }
}

mt_code mt_workers_start(mt_engine *engine, struct event_base *loop, void (*done)(mt_exchange *),
                         mt_workers **out, mt_err *err)
{
    mt_workers *workers = malloc(sizeof *workers);
    if (!(*out = workers))
        return mt_out_of_memory(err);
    *workers =
        (mt_workers){engine, done, event_new(loop, -1, 0, deliver, workers),
                     .lock = PTHREAD_MUTEX_INITIALIZER, .submitted = PTHREAD_COND_INITIALIZER};
    if (!workers->answered_event)
        return mt_out_of_memory(err);
    for (; workers->count < WORKER_COUNT; workers->count++) {
        int error = pthread_create(&workers->threads[workers->count], NULL, work, workers);
        if (error)
            return mt_fail(err, MT_EMEMORY, "cannot start a thread: %s", strerror(error));
    }
    return MT_OK;
}

void mt_workers_submit(mt_workers *workers, mt_exchange *exchange)
{
    pthread_mutex_lock(&workers->lock);
    push(&workers->waiting, exchange);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->submitted);
}

void mt_workers_stop(mt_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->submitted);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    deliver(-1, 0, workers);
    if (workers->answered_event)
        event_free(workers->answered_event);
    free(workers);
}
