#include "server/listener.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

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

static void on_accept(struct evconnlistener *source, evutil_socket_t socket, struct sockaddr *peer,
                      int size, void *listener)
{
    (void)source, (void)peer, (void)size;
    mt_connection_accept(((mt_listener *)listener)->connections, socket);
}

static void resume_accepting(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const mt_listener *listener = context;
    if (listener->socket)
        evconnlistener_enable(listener->socket);
}

/* Out of descriptors, most likely. Without a pause the loop would spin on the waiting client. */
static void on_accept_error(struct evconnlistener *socket, void *listener)
{
    mt_log(MT_LOG_WARNING, "cannot accept a connection: %s", strerror(errno));
    if (!event_base_once(evconnlistener_get_base(socket), -1, EV_TIMEOUT, resume_accepting,
                         listener, &(struct timeval){.tv_sec = 1}))
        evconnlistener_disable(socket);
}

static mt_code bind_to(mt_listener *listener, const struct addrinfo *address, mt_err *err)
{
    const mt_server_options *options = &listener->connections->reception.options;
    if (!options->token && !options->read_token && !is_loopback(address->ai_addr))
        return mt_fail(err, MT_EPARAM,
                       "%s is not a loopback address, so it needs a token: give --token-file or "
                       "--read-token-file",
                       options->listen);
    listener->socket =
        evconnlistener_new_bind(listener->connections->loop, on_accept, listener,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, address->ai_addr, (int)address->ai_addrlen);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (!listener->socket ||
        getsockname(evconnlistener_get_fd(listener->socket), (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return mt_fail(err, MT_EIO, "cannot listen on %s: %s", options->listen, strerror(errno));
    evconnlistener_set_error_cb(listener->socket, on_accept_error);
    snprintf(listener->address, sizeof listener->address,
             address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return MT_OK;
}

mt_code mt_listener_open(mt_connections *connections, mt_listener *out, mt_err *err)
{
    *out = (mt_listener){.connections = connections};
    struct addrinfo *found;
    MT_TRY(look_up(connections->reception.options.listen, &found, err));
    /* "localhost" may name both families, and clients try IPv4 for it. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    mt_code rc = bind_to(out, chosen, err);
    freeaddrinfo(found);
    return rc;
}

void mt_listener_close(mt_listener *listener)
{
    if (listener->socket)
        evconnlistener_free(listener->socket);
    listener->socket = NULL;
}
