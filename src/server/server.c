/* The listening socket and the event loop. */
#include "server/server.h"

#include <errno.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "server/connection.h"

struct mt_server {
    mt_connections connections;
    struct evconnlistener *listener;
    char address[NI_MAXHOST + NI_MAXSERV + 4];
};

static mt_code look_up(const char *address, struct addrinfo **out, mt_err *err)
{
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!colon || colon == address || !mt_parse_uint64(colon + 1, &port) || port > UINT16_MAX)
        return mt_fail(err, MT_EPARAM, "\"%.200s\" is not HOST:PORT, as in 127.0.0.1:19530",
                       address);
    int bracketed = *address == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracketed,
             address + bracketed);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, colon + 1, &hints, out);
    return error ? mt_fail(err, MT_EPARAM, "%s: %s", address, gai_strerror(error)) : MT_OK;
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket,
                      struct sockaddr *peer, int size, void *server)
{
    (void)listener, (void)peer, (void)size;
    mt_connection_accept(&((mt_server *)server)->connections, socket);
}

static void resume_accepting(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, most likely. Without a pause the loop would spin on the waiting client. */
static void on_accept_error(struct evconnlistener *listener, void *server)
{
    mt_log(MT_LOG_WARNING, "cannot accept a connection: %s", strerror(errno));
    if (!event_base_once(((mt_server *)server)->connections.loop, -1, EV_TIMEOUT, resume_accepting,
                         listener, &(struct timeval){.tv_sec = 1}))
        evconnlistener_disable(listener);
}

static mt_code bind_to(mt_server *server, const char *name, const struct addrinfo *address,
                       mt_err *err)
{
    if (!server->connections.token && !is_loopback(address->ai_addr))
        return mt_fail(err, MT_EPARAM,
                       "%s is not a loopback address, so it needs a token: give --token-file",
                       name);
    if (evthread_use_pthreads() || !(server->connections.loop = event_base_new()))
        return mt_fail(err, MT_EIO, "cannot start the event loop");
    server->listener =
        evconnlistener_new_bind(server->connections.loop, on_accept, server,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, address->ai_addr, (int)address->ai_addrlen);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (!server->listener ||
        getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return mt_fail(err, MT_EIO, "cannot listen on %s: %s", name, strerror(errno));
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    snprintf(server->address, sizeof server->address,
             address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return MT_OK;
}

mt_code mt_server_open(const char *address, const char *token, mt_server **out, mt_err *err)
{
    *out = NULL;
    struct addrinfo *found;
    MT_TRY(look_up(address, &found, err));
    /* "localhost" may name both families, and clients try IPv4 for it. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    mt_server *server = calloc(1, sizeof *server);
    if (server)
        server->connections.token = token;
    mt_code rc = server ? bind_to(server, address, chosen, err) : mt_out_of_memory(err);
    freeaddrinfo(found);
    if (rc)
        mt_server_close(server);
    else
        *out = server;
    return rc;
}

static void on_signal(evutil_socket_t number, short what, void *loop)
{
    (void)number, (void)what;
    event_base_loopbreak(loop);
}

mt_code mt_server_run(mt_server *server, mt_engine *engine, mt_err *err)
{
    mt_connections *connections = &server->connections;
    struct event_base *loop = connections->loop;
    struct event *stops[] = {evsignal_new(loop, SIGINT, on_signal, loop),
                             evsignal_new(loop, SIGTERM, on_signal, loop)};

    mt_code rc = mt_workers_start(engine, loop, mt_connection_reply, &connections->workers, err);
    if (!rc && (!stops[0] || !stops[1] || event_add(stops[0], NULL) || event_add(stops[1], NULL)))
        rc = mt_out_of_memory(err);
    if (!rc)
        mt_log(MT_LOG_INFO, "listening on %s", server->address);
    if (!rc && event_base_dispatch(loop) < 0)
        rc = mt_fail(err, MT_EIO, "the event loop failed: %s", strerror(errno));

    for (size_t i = 0; i < MT_COUNT(stops); i++) /* A second signal now ends the process at once. */
        if (stops[i])
            event_free(stops[i]);
    mt_connections_close(connections);
    mt_cancel(engine);
    mt_workers_stop(connections->workers);
    return rc;
}

void mt_server_close(mt_server *server)
{
    if (!server)
        return;
    if (server->listener)
        evconnlistener_free(server->listener);
    if (server->connections.loop)
        event_base_free(server->connections.loop);
    free(server);
}
