#include "server/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* More than processors, since a call may be waiting for a load or for a store. */
enum { READERS = 32, OTHERS = 16, CALLS_AVERAGED = 32, TIME_TO_SPARE = 3 };
enum { READS, DESCRIPTIONS, CHANGES, CREW_COUNT };

typedef struct {
    mt_exchange *first, **end;
    size_t count;
} queue;

typedef struct {
    mt_workers *workers;
    queue waiting;
    pthread_cond_t submitted;
    int64_t usual_us; /* What a call has lately taken. */
    size_t size, started, running;
    pthread_t threads[READERS];
} crew;

struct mt_workers {
    mt_engine *engine;
    size_t max_queue;
    void (*done)(mt_exchange *);
    struct event *answered_event;
    pthread_mutex_t lock;
    queue answered;
    bool stopping;
    crew crews[CREW_COUNT];
};

static void push(queue *q, mt_exchange *exchange)
{
    exchange->next = NULL;
    *(q->count++ ? q->end : &q->first) = exchange;
    q->end = &exchange->next;
}

static mt_exchange *take(queue *q, mt_exchange **link)
{
    mt_exchange *exchange = *link;
    if (!(*link = exchange->next))
        q->end = link;
    q->count--;
    return exchange;
}

static void *work(void *argument)
{
    crew *c = argument;
    mt_workers *workers = c->workers;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        if (!c->waiting.first) {
            pthread_cond_wait(&c->submitted, &workers->lock);
            continue;
        }
        mt_exchange *exchange = take(&c->waiting, &c->waiting.first);
        c->running++;
        pthread_mutex_unlock(&workers->lock);
        int64_t began = mt_steady_us();
        mt_exchange_answer(workers->engine, exchange);
        int64_t took = mt_steady_us() - began;
        pthread_mutex_lock(&workers->lock);
        c->running--;
        /* A call that was cut short would have taken longer. If it lowered the estimate, each
         * time-out would let in more calls to time out. */
        if (took > c->usual_us ||
            (exchange->code != MT_ETIMEOUT && exchange->code != MT_ECANCELLED))
            c->usual_us += (took - c->usual_us) / CALLS_AVERAGED;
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
    workers->answered = (queue){0};
    pthread_mutex_unlock(&workers->lock);
    for (mt_exchange *next; exchange; exchange = next) {
        next = exchange->next;
        workers->done(exchange);
    }
}

mt_code mt_workers_open(mt_engine *engine, size_t max_queue, struct event_base *loop,
                        void (*done)(mt_exchange *), mt_workers **out, mt_err *err)
{
    mt_workers *workers = malloc(sizeof *workers);
    if (!(*out = workers))
        return mt_out_of_memory(err);
    *workers = (mt_workers){engine, max_queue, done, event_new(loop, -1, 0, deliver, workers),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < CREW_COUNT; i++)
        workers->crews[i] = (crew){workers, .submitted = PTHREAD_COND_INITIALIZER,
                                   .size = i == READS ? READERS : OTHERS};
    return workers->answered_event ? MT_OK : mt_out_of_memory(err);
}

static int add_thread(crew *c)
{
    int error = pthread_create(&c->threads[c->started], NULL, work, c);
    c->started += !error;
    return error;
}

/* Threads start as they are needed: few that take turns keep their stacks in the cache. */
static void grow(crew *c)
{
    while (c->started && c->started < MT_MIN(c->size, c->running + c->waiting.count) &&
           !add_thread(c))
        continue;
}

mt_code mt_workers_start(mt_workers *workers, mt_err *err)
{
    int error = 0;
    pthread_mutex_lock(&workers->lock);
    for (size_t i = 0; i < CREW_COUNT && !(error = add_thread(&workers->crews[i])); i++)
        grow(&workers->crews[i]);
    pthread_mutex_unlock(&workers->lock);
    return error ? mt_fail(err, MT_EMEMORY, "cannot start a thread: %s", strerror(error)) : MT_OK;
}

static crew *crew_for(mt_workers *workers, const mt_exchange *exchange)
{
    return &workers->crews[exchange->kind == MT_ROUTE_READ ? READS
                           : exchange->kind == MT_ROUTE_LOAD || exchange->kind == MT_ROUTE_CHANGE
                               ? CHANGES
                               : DESCRIPTIONS];
}

/* Threads do not share the processors evenly, so a call is taken only with time to spare. */
static bool would_be_late(const crew *c, const mt_exchange *exchange)
{
    int64_t expected = c->usual_us + c->usual_us * (int64_t)c->waiting.count / (int64_t)c->size;
    return exchange->deadline_us && c->running + c->waiting.count >= c->size &&
           mt_steady_us() + TIME_TO_SPARE * expected > exchange->deadline_us;
}

const char *mt_workers_submit(mt_workers *workers, mt_exchange *exchange)
{
    crew *c = crew_for(workers, exchange);
    pthread_mutex_lock(&workers->lock);
    const char *obstacle =
        c->waiting.count + c->running >= c->size + workers->max_queue
            ? "too many requests: the queue is full; try again"
        : would_be_late(c, exchange)
            ? "too many requests: this one would time out in the queue; try again"
            : NULL;
    if (!obstacle) {
        push(&c->waiting, exchange);
        grow(c);
    }
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&c->submitted);
    return obstacle;
}

bool mt_workers_withdraw(mt_workers *workers, mt_exchange *exchange)
{
    queue *q = &crew_for(workers, exchange)->waiting;
    pthread_mutex_lock(&workers->lock);
    mt_exchange **link = &q->first;
    while (*link && *link != exchange)
        link = &(*link)->next;
    bool found = *link;
    if (found)
        take(q, link)->code = MT_ECANCELLED;
    pthread_mutex_unlock(&workers->lock);
    return found;
}

void mt_workers_expire(mt_workers *workers)
{
    int64_t now = mt_steady_us();
    pthread_mutex_lock(&workers->lock);
    for (crew *c = workers->crews; c < workers->crews + CREW_COUNT; c++)
        for (mt_exchange **link = &c->waiting.first, *exchange; (exchange = *link);) {
            if (!exchange->deadline_us || exchange->deadline_us > now) {
                link = &exchange->next;
                continue;
            }
            mt_exchange_reject(exchange, MT_REJECT_DEADLINE, MT_REQUEST_TIMED_OUT);
            push(&workers->answered, take(&c->waiting, link));
        }
    pthread_mutex_unlock(&workers->lock);
    deliver(-1, 0, workers);
}

void mt_workers_count(mt_workers *workers, size_t *waiting, size_t *running)
{
    *waiting = *running = 0;
    pthread_mutex_lock(&workers->lock);
    for (size_t i = 0; i < CREW_COUNT; i++) {
        *waiting += workers->crews[i].waiting.count;
        *running += workers->crews[i].running;
    }
    pthread_mutex_unlock(&workers->lock);
}

void mt_workers_close(mt_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->lock);
    for (crew *c = workers->crews; c < workers->crews + CREW_COUNT; c++) {
        pthread_cond_broadcast(&c->submitted);
        for (size_t i = 0; i < c->started; i++)
            pthread_join(c->threads[i], NULL);
    }
    deliver(-1, 0, workers);
    if (workers->answered_event)
        event_free(workers->answered_event);
    free(workers);
}
