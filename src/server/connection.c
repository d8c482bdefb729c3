#include "server/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/base64.h"
#include "base/text.h"

enum { MAX_STREAMS = 256, WINDOW_SIZE = 8 << 20, OUTPUT_BACKLOG = 1 << 20 };

struct mt_connection {
    mt_connections *all;
    mt_connection *next, **link;
    struct bufferevent *socket;
    nghttp2_session *session;
    mt_exchange *exchanges;
};

static void free_exchange(mt_exchange *exchange)
{
    mt_buffer_free(&exchange->request);
    mt_buffer_free(&exchange->reply);
    free(exchange);
}

/* An exchange that a worker has is freed when it comes back. */
static void detach(mt_exchange **link)
{
    mt_exchange *exchange = *link;
    *link = exchange->sibling;
    exchange->connection = NULL;
    if (!exchange->with_worker)
        free_exchange(exchange);
}

static void close_connection(mt_connection *connection)
{
    nghttp2_session_del(connection->session);
    while (connection->exchanges)
        detach(&connection->exchanges);
    bufferevent_free(connection->socket);
    if ((*connection->link = connection->next))
        connection->next->link = connection->link;
    free(connection);
}

/* Writes what nghttp2 has ready, as far as the peer keeps up. May close the connection. */
static void flush(mt_connection *connection)
{
    struct evbuffer *output = bufferevent_get_output(connection->socket);
    ssize_t size = 1;
    for (const uint8_t *data; size > 0 && evbuffer_get_length(output) < OUTPUT_BACKLOG;)
        if ((size = nghttp2_session_mem_send(connection->session, &data)) > 0 &&
            evbuffer_add(output, data, (size_t)size))
            size = -1;
    bool finished = !nghttp2_session_want_read(connection->session) &&
                    !nghttp2_session_want_write(connection->session) &&
                    evbuffer_get_length(output) == 0;
    if (size < 0 || finished)
        close_connection(connection);
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream_id, uint8_t *out,
                          size_t capacity, uint32_t *flags, nghttp2_data_source *source,
                          void *connection)
{
    (void)connection;
    mt_exchange *exchange = source->ptr;
    size_t size = MT_MIN(capacity, exchange->reply.size - exchange->reply_sent);
    memcpy(out, exchange->reply.data + exchange->reply_sent, size);
    if ((exchange->reply_sent += size) == exchange->reply.size) {
        nghttp2_nv trailer = header("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, stream_id, &trailer, 1))
            return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

static int submit_reply(mt_exchange *exchange)
{
    char status[16];
    snprintf(status, sizeof status, "%d", exchange->status);
    nghttp2_nv headers[] = {header(":status", "200"), header("content-type", "application/grpc"),
                            header("grpc-accept-encoding", "identity"),
                            header("grpc-status", status),
                            header("grpc-message", exchange->status ? exchange->status_text : "")};
    nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = read_reply};
    mt_buffer_free(&exchange->request);
    return nghttp2_submit_response(exchange->connection->session, exchange->stream_id, headers,
                                   MT_COUNT(headers) - (exchange->status ? 0 : 2),
                                   exchange->status ? NULL : &body);
}

void mt_connection_reply(mt_exchange *exchange)
{
    mt_connection *connection = exchange->connection;
    exchange->with_worker = false;
    if (!connection)
        free_exchange(exchange);
    else if (submit_reply(exchange))
        close_connection(connection);
    else
        flush(connection);
}

/* Answers at once; what the client still sends is dropped. */
static int refuse(mt_exchange *exchange, mt_grpc_status status, const char *text)
{
    exchange->started = true;
    mt_exchange_refuse(exchange, status, text);
    return submit_reply(exchange) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    mt_connection *connection = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    mt_exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *exchange = (mt_exchange){.connection = connection,
                              .sibling = connection->exchanges,
                              .stream_id = frame->hd.stream_id,
                              .authorized = !connection->all->token};
    connection->exchanges = exchange;
    return nghttp2_session_set_stream_user_data(session, exchange->stream_id, exchange)
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : 0;
}

/* NULL once the call has been refused or given to a worker. */
static mt_exchange *receiving(nghttp2_session *session, int32_t stream_id)
{
    mt_exchange *exchange = nghttp2_session_get_stream_user_data(session, stream_id);
    return exchange && !exchange->started ? exchange : NULL;
}

static bool carries_token(mt_bytes authorization, const char *token)
{
    mt_arena scratch = {0};
    mt_bytes given;
    bool same = mt_base64_decode(authorization, &scratch, &given) && given.size == strlen(token) &&
                CRYPTO_memcmp(given.data, token, given.size) == 0;
    mt_arena_release(&scratch);
    return same;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags;
    const char *token = ((mt_connection *)context)->all->token;
    mt_exchange *exchange = receiving(session, frame->hd.stream_id);
    mt_bytes key = {name, name_size};
    /* A value that is cut short here is still too long to name anything. */
    if (exchange && mt_bytes_equal(key, mt_text(":path")))
        snprintf(exchange->path, sizeof exchange->path, "%s", (const char *)value);
    else if (exchange && mt_bytes_equal(key, mt_text("dbname")))
        snprintf(exchange->database, sizeof exchange->database, "%s", (const char *)value);
    else if (exchange && token && mt_bytes_equal(key, mt_text("authorization")))
        exchange->authorized = carries_token((mt_bytes){value, value_size}, token);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    mt_exchange *exchange = receiving(session, stream_id);
    if (!exchange)
        return 0;
    if (exchange->request.size + size > MT_MAX_REQUEST_SIZE + MT_GRPC_PREFIX_SIZE)
        return refuse(exchange, MT_GRPC_RESOURCE_EXHAUSTED, "the request is larger than 256 MiB");
    mt_buffer_add(&exchange->request, data, size);
    return exchange->request.failed ? refuse(exchange, MT_GRPC_RESOURCE_EXHAUSTED, "out of memory")
                                    : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    mt_exchange *exchange = receiving(session, frame->hd.stream_id);
    if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!exchange->authorized)
        return refuse(exchange, MT_GRPC_UNAUTHENTICATED, "the token is missing or wrong");
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        exchange->started = exchange->with_worker = true;
        mt_workers_submit(((mt_connection *)context)->all->workers, exchange);
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t error,
                           void *context)
{
    (void)session, (void)error;
    mt_exchange **link = &((mt_connection *)context)->exchanges;
    while (*link && (*link)->stream_id != stream_id)
        link = &(*link)->sibling;
    if (*link)
        detach(link);
    return 0;
}

static void on_readable(struct bufferevent *socket, void *context)
{
    mt_connection *connection = context;
    struct evbuffer *input = bufferevent_get_input(socket);
    size_t size = evbuffer_get_length(input);
    const uint8_t *data = evbuffer_pullup(input, -1);
    if (!data || nghttp2_session_mem_recv(connection->session, data, size) < 0 ||
        evbuffer_drain(input, size))
        close_connection(connection);
    else
        flush(connection);
}

static void on_drained(struct bufferevent *socket, void *connection)
{
    (void)socket;
    flush(connection);
}

static void on_ended(struct bufferevent *socket, short what, void *connection)
{
    (void)socket, (void)what;
    close_connection(connection);
}

static bool start_session(mt_connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE}};
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks))
        return false;
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session *session;
    if (nghttp2_session_server_new(&session, callbacks, connection) == 0)
        connection->session = session;
    nghttp2_session_callbacks_del(callbacks);
    return connection->session &&
           !nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, MT_COUNT(settings)) &&
           !nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE);
}

void mt_connection_accept(mt_connections *all, evutil_socket_t socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mt_connection *connection = calloc(1, sizeof *connection);
    if (!connection ||
        !(connection->socket = bufferevent_socket_new(all->loop, socket, BEV_OPT_CLOSE_ON_FREE))) {
        free(connection);
        evutil_closesocket(socket);
        return;
    }
    connection->all = all;
    connection->link = &all->open;
    if ((connection->next = all->open))
        connection->next->link = &connection->next;
    all->open = connection;
    bufferevent_setcb(connection->socket, on_readable, on_drained, on_ended, connection);
    bufferevent_set_max_single_write(connection->socket, OUTPUT_BACKLOG);
    if (start_session(connection) &&
        bufferevent_enable(connection->socket, EV_READ | EV_WRITE) == 0)
        flush(connection);
    else
        close_connection(connection);
}

void mt_connections_close(mt_connections *all)
{
    for (mt_connection *connection = all->open, *next; connection; connection = next) {
        next = connection->next;
        close_connection(connection);
    }
}
