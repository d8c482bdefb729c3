/* The threads that answer calls, so that the network thread never waits for the engine. Reads,
 * descriptions and changes each have a queue and threads of their own, so none holds up another. */
#pragma once

#include <event2/event.h>

#include "server/exchange.h"

typedef struct mt_workers mt_workers;

/* `done` runs on the event loop's thread, for each exchange that has been answered. All of these
 * functions are for that thread. */
mt_code mt_workers_open(mt_engine *engine, size_t max_queue, struct event_base *loop,
                        void (*done)(mt_exchange *), mt_workers **out, mt_err *err);

/* Until this, calls only queue up. */
mt_code mt_workers_start(mt_workers *workers, mt_err *err);

/* Gives NULL, or why the call cannot be taken. */
const char *mt_workers_submit(mt_workers *workers, mt_exchange *exchange);

/* False if the call has left its queue already. */
bool mt_workers_withdraw(mt_workers *workers, mt_exchange *exchange);

/* Ends the calls whose deadline has passed in a queue. */
void mt_workers_expire(mt_workers *workers);
void mt_workers_count(mt_workers *workers, size_t *waiting, size_t *running);

/* Waits for the calls that are running; none may be queued. Accepts NULL. */
void mt_workers_close(mt_workers *workers);
