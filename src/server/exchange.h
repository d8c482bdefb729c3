/* One gRPC call on its way from a connection to a worker and back. */
#pragma once

#include "base/buffer.h"
#include "mtable/mtable.h"

typedef enum {
    MT_GRPC_OK = 0,
    MT_GRPC_RESOURCE_EXHAUSTED = 8,
    MT_GRPC_UNIMPLEMENTED = 12,
    MT_GRPC_INTERNAL = 13,
    MT_GRPC_UNAUTHENTICATED = 16,
} mt_grpc_status;

enum {
    MT_GRPC_PREFIX_SIZE = 5, /* Before each message: a compression flag and a big-endian length. */
    MT_MAX_REQUEST_SIZE = 256 << 20,
    MT_MAX_REPLY_SIZE = 1 << 30,
};

#define MT_REPLY_TOO_LARGE \
    "the reply would be larger than 1 GiB; ask for fewer rows or fields, or use an iterator"

typedef struct mt_exchange {
    struct mt_exchange *next; /* In a worker queue. */
    char path[128];
    char database[260];
    mt_buffer request, reply; /* With their prefixes. */
    mt_grpc_status status;
    const char *status_text; /* Static, and plain ASCII. */

    /* The rest belongs to the network thread. */
    struct mt_connection *connection; /* NULL once the stream has closed. */
    struct mt_exchange *sibling;      /* On that connection. */
    int32_t stream_id;
    bool authorized, started, with_worker;
    size_t reply_sent;
} mt_exchange;

/* Sets the reply or the status. Thread-safe. */
void mt_exchange_answer(mt_engine *engine, mt_exchange *exchange);

static inline void mt_exchange_refuse(mt_exchange *exchange, mt_grpc_status status,
                                      const char *text)
{
    exchange->status = status;
    exchange->status_text = text;
}
