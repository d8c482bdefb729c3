/* Figures for Prometheus. They belong to the network thread. */
#pragma once

#include "server/workers.h"

/* Starts as {0}. */
typedef struct {
    size_t connections, buffered_bytes;
    uint64_t connections_refused;
    mt_buffer methods, outcomes;
} mt_metrics;

/* `method` is one of a bounded set of plain names. */
void mt_metrics_count(mt_metrics *metrics, const char *method, int code, double seconds);
void mt_metrics_write(const mt_metrics *metrics, mt_engine *engine, mt_workers *workers,
                      mt_buffer *out);
void mt_metrics_free(mt_metrics *metrics);
