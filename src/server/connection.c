#include "server/connection.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"

/* Each byte that moves earns this much time, so a peer must keep up 16 KiB a second. */
enum { MICROSECONDS_PER_BYTE = 61, LINGER_MS = 1000 };

static int64_t full_patience(const mt_connection *connection)
{
    return mt_steady_us() + 1000 * connection->all->reception.options.peer_timeout_ms;
}

static void note_traffic(mt_connection *connection, int64_t bytes)
{
    if (bytes <= 0)
        return;
    connection->last_traffic_ms = mt_steady_ms();
    connection->patience_us =
        MT_MIN(connection->patience_us + bytes * MICROSECONDS_PER_BYTE, full_patience(connection));
}

mt_exchange *mt_connection_begin_call(mt_connection *connection, int32_t stream_id)
{
    mt_exchange *exchange = mt_reception_open(&connection->all->reception);
    if (!exchange)
        return NULL;
    if (!connection->exchanges)
        connection->patience_us = full_patience(connection);
    exchange->connection = connection;
    exchange->stream_id = stream_id;
    exchange->sibling = connection->exchanges;
    return connection->exchanges = exchange;
}

/* An exchange that a worker has is freed when it comes back. */
void mt_connection_end_call(mt_connection *connection, int32_t stream_id)
{
    mt_exchange **link = &connection->exchanges;
    while (*link && (*link)->stream_id != stream_id)
        link = &(*link)->sibling;
    mt_exchange *exchange = *link;
    if (!exchange)
        return;
    *link = exchange->sibling;
    connection->last_call_ms = mt_steady_ms();
    connection->patience_us = full_patience(connection);
    exchange->connection = NULL;
    exchange->abandoned = true;
    if (!exchange->with_worker)
        mt_reception_free(exchange);
    else if (mt_workers_withdraw(exchange->reception->workers, exchange))
        mt_connection_reply(exchange);
}

static void close_connection(mt_connection *connection)
{
    mt_connections *all = connection->all;
    if (connection->state)
        connection->protocol->release(connection);
    while (connection->exchanges)
        mt_connection_end_call(connection, connection->exchanges->stream_id);
    bufferevent_free(connection->socket);
    if ((*connection->link = connection->next))
        connection->next->link = connection->link;
    free(connection);
    if (--all->reception.metrics.connections == 0 && all->reception.draining)
        event_base_loopbreak(all->loop);
}

static bool choose_protocol(mt_connection *connection, struct evbuffer *input)
{
    static const char http2_start[] = "PRI ";
    const uint8_t *start = evbuffer_pullup(input, sizeof http2_start - 1);
    if (!start)
        return true;
    connection->protocol =
        memcmp(start, http2_start, sizeof http2_start - 1) == 0 ? &mt_http2 : &mt_http1;
    return connection->protocol->start(connection);
}

static void set_interest(struct bufferevent *socket, short event, bool wanted)
{
    if (wanted != ((bufferevent_get_enabled(socket) & event) != 0))
        (wanted ? bufferevent_enable : bufferevent_disable)(socket, event);
}

/* A socket usually has room for a reply, and asking the loop first takes three system calls. After
 * a full backlog the protocol has more to write, so the loop must call again. */
static void send_at_once(struct bufferevent *socket, struct evbuffer *output)
{
    size_t size = evbuffer_get_length(output);
    if (size && size < MT_OUTPUT_BACKLOG) {
        evbuffer_unfreeze(output, true);
        evbuffer_write(output, bufferevent_getfd(socket));
        evbuffer_freeze(output, true);
    }
    set_interest(socket, EV_WRITE, evbuffer_get_length(output));
}

/* If the socket were closed, the peer's next byte would reset it, and with that discard what the
 * peer has not read yet. So it stays open until the peer closes it or falls silent. */
static void linger(mt_connection *connection, struct evbuffer *input, const struct evbuffer *output)
{
    evbuffer_drain(input, evbuffer_get_length(input));
    if (connection->shut || evbuffer_get_length(output))
        return;
    connection->shut = true;
    connection->last_traffic_ms = mt_steady_ms();
    shutdown(bufferevent_getfd(connection->socket), SHUT_WR);
}

static void advance(struct bufferevent *socket, void *context)
{
    mt_connection *connection = context;
    struct evbuffer *input = bufferevent_get_input(socket),
                    *output = bufferevent_get_output(socket);
    size_t unread = evbuffer_get_length(input), unsent = evbuffer_get_length(output);
    if (!connection->ended && !connection->protocol)
        connection->ended = !choose_protocol(connection, input);
    if (!connection->ended && connection->protocol)
        connection->ended = !connection->protocol->advance(connection, input, output);
    connection->written += (int64_t)(evbuffer_get_length(output) - unsent);
    if (!connection->all->tls)
        send_at_once(socket, output);
    if (connection->ended)
        linger(connection, input, output);
    note_traffic(connection, (int64_t)(unread - evbuffer_get_length(input)));
    /* libevent's own limit on input calls back without pause while the input stays above it. */
    set_interest(socket, EV_READ, evbuffer_get_length(input) < MT_OUTPUT_BACKLOG);
}

static void on_event(struct bufferevent *socket, short what, void *connection)
{
    (void)socket;
    if (what != BEV_EVENT_CONNECTED)
        close_connection(connection);
}

void mt_connection_reply(mt_exchange *exchange)
{
    mt_connection *connection = exchange->connection;
    mt_reception_answered(exchange);
    if (!connection) {
        mt_reception_free(exchange);
        return;
    }
    connection->patience_us = full_patience(connection);
    connection->ended = connection->ended || !connection->protocol->reply(exchange);
    advance(connection->socket, connection);
}

static void take_leave(mt_connection *connection)
{
    if (!connection->leaving && !connection->ended)
        connection->ended = !connection->protocol || !connection->protocol->take_leave(connection);
    connection->leaving = true;
    advance(connection->socket, connection);
}

/* What the peer's system has not acknowledged. */
static int64_t undelivered(const mt_connection *connection)
{
    int in_kernel = 0;
    ioctl(bufferevent_getfd(connection->socket), SIOCOUTQ, &in_kernel);
    return in_kernel + (int64_t)evbuffer_get_length(bufferevent_get_output(connection->socket));
}

/* Peers that only hold connections must not keep out those that have calls to make. */
static bool make_room(mt_connections *all)
{
    size_t open = all->reception.metrics.connections,
           limit = all->reception.options.max_connections;
    if (open < limit || open / 2 >= limit) /* Those that were told to go take a moment to. */
        return open < limit;
    mt_connection *idlest = NULL;
    for (mt_connection *connection = all->open; connection; connection = connection->next)
        if (!connection->exchanges && !connection->leaving && !connection->ended &&
            (!idlest || connection->last_call_ms <= idlest->last_call_ms))
            idlest = connection;
    if (idlest)
        take_leave(idlest);
    return idlest;
}

static struct bufferevent *wrap(const mt_connections *all, evutil_socket_t socket)
{
    if (!all->tls)
        return bufferevent_socket_new(all->loop, socket, BEV_OPT_CLOSE_ON_FREE);
    SSL *tls = SSL_new(all->tls);
    return tls ? bufferevent_openssl_socket_new(all->loop, socket, tls, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS)
               : NULL;
}

void mt_connection_accept(mt_connections *all, evutil_socket_t socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mt_connection *connection = make_room(all) ? calloc(1, sizeof *connection) : NULL;
    if (!connection || !(connection->socket = wrap(all, socket))) {
        all->reception.metrics.connections_refused++;
        free(connection);
        evutil_closesocket(socket);
        return;
    }
    connection->all = all;
    connection->last_call_ms = mt_steady_ms();
    connection->patience_us = full_patience(connection);
    connection->link = &all->open;
    if ((connection->next = all->open))
        connection->next->link = &connection->next;
    all->open = connection;
    all->reception.metrics.connections++;
    bufferevent_setcb(connection->socket, advance, advance, on_event, connection);
    bufferevent_set_max_single_write(connection->socket, MT_OUTPUT_BACKLOG);

    if (bufferevent_enable(connection->socket, EV_READ | EV_WRITE))
        close_connection(connection);
}

static bool waits_for_peer(const mt_connection *connection)
{
    bool waits =
        !connection->protocol || connection->ended || connection->delivered < connection->written;
    for (const mt_exchange *exchange = connection->exchanges; exchange;
         exchange = exchange->sibling)
        waits |= !exchange->with_worker;
    return waits;
}

void mt_connections_sweep(mt_connections *all)
{
    int64_t now = mt_steady_us(), idle_since = now / 1000 - all->reception.options.idle_timeout_ms;
    for (mt_connection *connection = all->open, *next; connection; connection = next) {
        next = connection->next;
        int64_t delivered = connection->written - undelivered(connection);
        note_traffic(connection, delivered - connection->delivered);
        connection->delivered = delivered;
        if (!waits_for_peer(connection))
            connection->patience_us = full_patience(connection);
        if (connection->shut && delivered == connection->written &&
            connection->last_traffic_ms + LINGER_MS < now / 1000) {
            close_connection(connection);
        } else if (connection->patience_us < now) {
            mt_log(MT_LOG_DEBUG, "closed the connection of a slow peer");
            close_connection(connection);
        } else if (all->reception.draining ||
                   (!connection->exchanges && connection->last_call_ms < idle_since)) {
            take_leave(connection);
        }
    }
}

void mt_connections_close(mt_connections *all)
{
    for (mt_connection *connection = all->open, *next; connection; connection = next) {
        next = connection->next;
        close_connection(connection);
    }
}
