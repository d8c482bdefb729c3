/* From a gRPC call's bytes to its handler, and from the handler's outcome to bytes. */
#pragma once

#include "server/exchange.h"

enum {
    MT_GRPC_DEADLINE_EXCEEDED = 4,
    MT_GRPC_PERMISSION_DENIED = 7,
    MT_GRPC_RESOURCE_EXHAUSTED = 8,
    MT_GRPC_UNIMPLEMENTED = 12,
    MT_GRPC_INTERNAL = 13,
    MT_GRPC_UNAUTHENTICATED = 16,
};

#define MT_GRPC_SERVICE "/milvus.proto.milvus.MilvusService/"

mt_route_kind mt_grpc_route(const char *path);

/* These take a call whose route is known. */
void mt_grpc_answer(mt_engine *engine, mt_exchange *exchange);
void mt_grpc_fail(mt_exchange *exchange, const mt_err *err);
