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

typedef struct {
    mt_code (*prepare)(void *context, mt_err *err); /* On a thread of its own; calls wait for it. */
    bool (*is_complete)(
        void *context); /* Asked after that; the server is not ready before it is. */
    void *context;
} mt_startup;

/* Logs the address once it is prepared. Returns if that fails, or after SIGINT or SIGTERM once no
 * call is running. The engine is cancelled by then. */
mt_code mt_server_run(mt_server *server, mt_engine *engine, mt_startup startup, mt_err *err);

/* Accepts NULL. */
void mt_server_close(mt_server *server);
