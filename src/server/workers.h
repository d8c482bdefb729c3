/* The threads that answer calls, so that the network thread never waits for the engine. */
#pragma once

#include <event2/event.h>

#include "server/exchange.h"

typedef struct mt_workers mt_workers;

/* `done` runs on the event loop's thread, for each exchange that has been answered. */
mt_code mt_workers_start(mt_engine *engine, struct event_base *loop, void (*done)(mt_exchange *),
                         mt_workers **out, mt_err *err);
void mt_workers_submit(mt_workers *workers, mt_exchange *exchange);

/* Answers what is queued, then ends the threads. Call it on the loop's thread. Accepts NULL. */
void mt_workers_stop(mt_workers *workers);
