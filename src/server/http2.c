/* HTTP/2, which carries gRPC and may carry REST. nghttp2 sees to flow control and pings. */
#include <nghttp2/nghttp2.h>

#include "server/connection.h"
#include "server/headers.h"

enum { MAX_STREAMS = 256, WINDOW_SIZE = 8 << 20 };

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
    if ((exchange->reply_sent += size) < exchange->reply.size)
        return (ssize_t)size;
    nghttp2_nv trailer = header("grpc-status", "0");
    *flags |= NGHTTP2_DATA_FLAG_EOF | (exchange->grpc ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    return exchange->grpc && nghttp2_submit_trailer(session, stream_id, &trailer, 1)
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : (ssize_t)size;
}

static bool reply(mt_exchange *exchange)
{
    char http_status[16], grpc_status[16];
    snprintf(http_status, sizeof http_status, "%d", exchange->http_status);
    snprintf(grpc_status, sizeof grpc_status, "%d", exchange->grpc_status);
    nghttp2_nv headers[] = {
        header(":status", http_status),
        header("content-type", exchange->grpc ? "application/grpc" : exchange->content_type),
        header("grpc-accept-encoding", "identity,gzip"), header("grpc-status", grpc_status),
        header("grpc-message", exchange->grpc_status ? exchange->grpc_message : "")};
    size_t count = !exchange->grpc ? 2 : exchange->grpc_status ? MT_COUNT(headers) : 3;
    nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = read_reply};
    bool has_body = exchange->reply.size && strcmp(exchange->method, "HEAD") != 0;
    return !nghttp2_submit_response(exchange->connection->state, exchange->stream_id, headers,
                                    count, has_body ? &body : NULL);
}

static int reply_if(bool answered, mt_exchange *exchange)
{
    return answered && !reply(exchange) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    mt_exchange *exchange = mt_connection_begin_call(connection, frame->hd.stream_id);
    if (!exchange)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return nghttp2_session_set_stream_user_data(session, exchange->stream_id, exchange)
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : 0;
}

/* NULL once the call has been answered or given to a worker. */
static mt_exchange *receiving(nghttp2_session *session, int32_t stream_id)
{
    mt_exchange *exchange = nghttp2_session_get_stream_user_data(session, stream_id);
    return exchange && !exchange->started ? exchange : NULL;
}

/* Trailers are ignored, as they come after the call has been judged. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *connection)
{
    (void)name_size, (void)flags, (void)connection;
    mt_exchange *exchange = receiving(session, frame->hd.stream_id);
    if (exchange && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        mt_header_apply(&exchange->reception->options, exchange, (const char *)name,
                        (mt_bytes){value, value_size});
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *connection)
{
    (void)flags, (void)connection;
    mt_exchange *exchange = receiving(session, stream_id);
    return reply_if(exchange && mt_reception_data(exchange, (mt_bytes){data, size}), exchange);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    (void)connection;
    mt_exchange *exchange = receiving(session, frame->hd.stream_id);
    if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    bool opens = frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST,
         ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return reply_if((opens && mt_reception_headers_ended(exchange)) ||
                        (ends && mt_reception_request_ended(exchange)),
                    exchange);
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t error,
                           void *connection)
{
    (void)session, (void)error;
    mt_connection_end_call(connection, stream_id);
    return 0;
}

static bool start(mt_connection *connection)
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
        connection->state = session;
    nghttp2_session_callbacks_del(callbacks);
    return connection->state &&
           !nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, MT_COUNT(settings)) &&
           !nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE);
}

static bool advance(mt_connection *connection, struct evbuffer *input, struct evbuffer *output)
{
    nghttp2_session *session = connection->state;
    for (size_t size; (size = evbuffer_get_contiguous_space(input));)
        if (nghttp2_session_mem_recv(session, evbuffer_pullup(input, (ssize_t)size), size) < 0 ||
            evbuffer_drain(input, size))
            return false;
    ssize_t size = 1;
    for (const uint8_t *data; size > 0 && evbuffer_get_length(output) < MT_OUTPUT_BACKLOG;)
        if ((size = nghttp2_session_mem_send(session, &data)) > 0 &&
            evbuffer_add(output, data, (size_t)size))
            return false;
    return size >= 0 && (nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

/* A client sends a later stream again, elsewhere. */
static bool take_leave(mt_connection *connection)
{
    return !nghttp2_submit_goaway(connection->state, NGHTTP2_FLAG_NONE,
                                  nghttp2_session_get_last_proc_stream_id(connection->state),
                                  NGHTTP2_NO_ERROR, NULL, 0);
}

static void release(mt_connection *connection)
{
    nghttp2_session_del(connection->state);
}

const mt_protocol mt_http2 = {start, advance, reply, take_leave, release};
