/* Serves an engine to Milvus clients, over gRPC and REST on one port. */
#pragma once

#include "mtable/mtable.h"

/* Zero means the default throughout. The strings outlive the server. */
typedef struct {
    const char *listen;             /* "HOST:PORT"; port 0 picks a free one. */
    const char *token, *read_token; /* An address other than loopback needs one of them. */
    const char *tls_cert, *tls_key; /* PEM files. */
    size_t max_connections, max_queue;
    int64_t idle_timeout_ms, peer_timeout_ms, drain_timeout_ms;
} mt_server_options;

typedef struct mt_server mt_server;

/* Binds the address. */
mt_code mt_server_open(const mt_server_options *options, mt_server **out, mt_err *err);

/* Runs `prepare` on a thread of its own, and holds calls back until it has succeeded; then logs the
 * address. Returns if it fails, or after SIGINT or SIGTERM once no call is running. The engine is
 * cancelled by then. */
mt_code mt_server_run(mt_server *server, mt_engine *engine,
                      mt_code (*prepare)(void *context, mt_err *err), void *context, mt_err *err);

/* Accepts NULL. */
void mt_server_close(mt_server *server);
