/* The listening socket. */
#pragma once

#include <event2/listener.h>
#include <netdb.h>

#include "server/connection.h"

typedef struct {
    mt_connections *connections;
    struct evconnlistener *socket;
    char address[NI_MAXHOST + NI_MAXSERV + 4]; /* As bound. */
} mt_listener;

/* Binds the address in the connections' options. Close it even after a failure. */
mt_code mt_listener_open(mt_connections *connections, mt_listener *out, mt_err *err);

/* May be called again. */
void mt_listener_close(mt_listener *listener);
