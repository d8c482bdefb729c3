/* gRPC over HTTP/2 on one socket. Everything here runs on the network thread. */
#pragma once

#include "server/workers.h"

typedef struct mt_connection mt_connection;

/* What a server's connections share. */
typedef struct {
    struct event_base *loop;
    mt_workers *workers;
    const char *token; /* NULL lets every call in. */
    mt_connection *open;
} mt_connections;

/* Takes over the socket. */
void mt_connection_accept(mt_connections *all, evutil_socket_t socket);

/* Sends an answered exchange's reply, if its stream is still there. */
void mt_connection_reply(mt_exchange *exchange);

void mt_connections_close(mt_connections *all);
