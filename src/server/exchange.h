/* One call, of any protocol, on its way from a connection to a worker and back. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "mtable/mtable.h"
#include "server/route.h"

enum {
    MT_GRPC_PREFIX_SIZE = 5, /* Before each message: a compression flag and a big-endian length. */
    MT_MAX_REQUEST_SIZE = 256 << 20,
    MT_MAX_REPLY_SIZE = 1 << 30,
};

#define MT_REQUEST_TIMED_OUT "the request timed out"
#define MT_REQUEST_TOO_LARGE "the request is larger than 256 MiB"
#define MT_REPLY_TOO_LARGE \
    "the reply would be larger than 1 GiB; ask for fewer rows or fields, or use an iterator"

typedef enum { MT_RIGHTS_NONE, MT_RIGHTS_READ, MT_RIGHTS_ALL } mt_rights;
typedef enum { MT_ENCODING_NONE, MT_ENCODING_GZIP, MT_ENCODING_UNKNOWN } mt_encoding;

/* Why a call got no answer from the engine. Each protocol has its own way to say it. */
typedef enum {
    MT_REJECT_MALFORMED,
    MT_REJECT_TOKEN,
    MT_REJECT_BROWSER,
    MT_REJECT_PATH,
    MT_REJECT_METHOD,
    MT_REJECT_ENCODING,
    MT_REJECT_SIZE,
    MT_REJECT_DEADLINE,
} mt_rejection;

typedef struct mt_exchange {
    struct mt_exchange *next; /* In a worker queue. */

    /* A value that is cut short here is still too long to name anything. */
    char method[8], path[128], database[260];
    bool grpc, int64_as_text;
    mt_encoding encoding;
    mt_rights rights;
    mt_route_kind kind;
    int64_t began_us, deadline_us; /* In mt_steady_us; 0 for no deadline. */
    atomic_bool abandoned;
    mt_buffer request, reply; /* For gRPC, with their prefixes. */

    int code; /* Milvus's. */
    int http_status, grpc_status;
    const char *content_type, *grpc_message; /* Static, and plain ASCII. */

    /* The rest belongs to the network thread. */
    struct mt_reception *reception;
    struct mt_connection *connection; /* NULL once the stream has closed. */
    struct mt_exchange *sibling;      /* On that connection. */
    int32_t stream_id;
    bool from_page, foreign_host, bad_timeout;
    bool started, with_worker;
    size_t reply_sent, bytes_counted;
} mt_exchange;

/* Each of these three sets the reply, and is thread-safe. */
void mt_exchange_answer(mt_engine *engine, mt_exchange *exchange);
void mt_exchange_fail(mt_exchange *exchange, const mt_err *err);

/* The text is static, and plain ASCII. */
void mt_exchange_reject(mt_exchange *exchange, mt_rejection why, const char *text);

/* Replaces the request with what its gzip, from that offset on, holds; or else rejects the call. */
bool mt_exchange_inflate(mt_exchange *exchange, size_t offset);
