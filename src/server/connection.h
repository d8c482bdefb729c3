/* One client's socket, and the protocol that its first bytes choose. Everything here runs on the
 * network thread. */
#pragma once

#include <event2/buffer.h>
#include <openssl/ssl.h>

#include "server/reception.h"

/* A protocol writes no more while this much waits for the peer. */
enum { MT_OUTPUT_BACKLOG = 1 << 20 };

typedef struct mt_connection mt_connection;

/* What a server's connections share. */
typedef struct {
    struct event_base *loop;
    SSL_CTX *tls; /* NULL for none. */
    mt_reception reception;
    mt_connection *open;
} mt_connections;

/* A function that gives false has ended the connection, which closes once its output is sent. */
typedef struct {
    bool (*start)(mt_connection *connection);
    bool (*advance)(mt_connection *connection, struct evbuffer *input, struct evbuffer *output);
    bool (*reply)(mt_exchange *exchange);
    bool (*take_leave)(mt_connection *connection); /* No new call; those under way may finish. */
    void (*release)(mt_connection *connection);
} mt_protocol;

extern const mt_protocol mt_http1, mt_http2;

struct mt_connection {
    mt_connections *all;
    mt_connection *next, **link;
    struct bufferevent *socket;
    const mt_protocol *protocol; /* NULL until the first bytes have come. */
    void *state;                 /* The protocol's. */
    mt_exchange *exchanges;
    bool leaving, ended, shut;
    int64_t last_call_ms, last_traffic_ms;
    int64_t written, delivered; /* Bytes, of which the second are as of the last sweep. */
    int64_t patience_us;        /* When a peer that owes us bytes, or room for ours, is given up. */
};

/* Takes over the socket. */
void mt_connection_accept(mt_connections *all, evutil_socket_t socket);

/* For protocols. The first gives NULL if memory has run out. */
mt_exchange *mt_connection_begin_call(mt_connection *connection, int32_t stream_id);
void mt_connection_end_call(mt_connection *connection, int32_t stream_id);

/* Sends an answered exchange's reply, if its stream is still there. */
void mt_connection_reply(mt_exchange *exchange);

/* Parts from idle and slow peers or, while the server drains, from all. */
void mt_connections_sweep(mt_connections *all);
void mt_connections_close(mt_connections *all);
