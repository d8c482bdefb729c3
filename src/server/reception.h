/* Decides what becomes of each call as its parts arrive, whatever protocol carries it. Everything
 * here runs on the network thread. */
#pragma once

#include "server/metrics.h"
#include "server/server.h"
#include "server/workers.h"

typedef struct mt_reception {
    mt_server_options options;
    mt_startup startup;
    mt_engine *engine;
    mt_workers *workers;
    mt_metrics metrics;
    bool ready, loaded, draining;
} mt_reception;

bool mt_reception_has_loaded(mt_reception *reception);

/* NULL if memory has run out. */
mt_exchange *mt_reception_open(mt_reception *reception);

/* Each gives true if the call now has its reply; what the client still sends is then dropped. */
bool mt_reception_headers_ended(mt_exchange *exchange);
bool mt_reception_announced(mt_exchange *exchange, uint64_t size);
bool mt_reception_data(mt_exchange *exchange, mt_bytes data);
bool mt_reception_request_ended(mt_exchange *exchange);

/* Records a call that has its reply. */
void mt_reception_answered(mt_exchange *exchange);
void mt_reception_free(mt_exchange *exchange);
