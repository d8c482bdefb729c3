/* Milvus's REST API, version 2: from a JSON body to mtable.h and back. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "mtable/mtable.h"
#include "server/route.h"

typedef struct {
    const char *path;     /* Such as "/v2/vectordb/entities/search". */
    const char *database; /* From the DB-Name header; may be empty. */
    mt_bytes body;
    bool int64_as_text; /* Accept-Type-Allow-Int64 was false. */
    bool read_only;     /* The caller may load only what is loaded already. */
} mt_rest_request;

mt_route_kind mt_rest_route(const char *path);

/* For a known route. Appends the reply of a success; after a failure `out` holds nothing of use. */
mt_code mt_rest_answer(mt_engine *engine, const mt_rest_request *request, mt_buffer *out,
                       mt_err *err);
