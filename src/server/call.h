/* One call as its handler sees it. Handlers only translate to and from mtable.h. */
#pragma once

#include "base/arena.h"
#include "mtable/mtable.h"
#include "server/route.h"
#include "wire.pb-c.h"

typedef struct {
    mt_engine *engine;
    const char *database; /* From the call's metadata. */
    bool read_only;       /* The caller may load only what is loaded already. */
    const void *request;
    void *reply;
    Wire__Status status; /* Goes into the reply; its code comes from the handler's outcome. */
    /* These live until the reply is packed, so that it may borrow from them. A failure to
     * allocate sticks in the arena and fails the call. */
    mt_arena arena;
    const void *info;
    mt_result *result;
    max_align_t spare_message[32];
} mt_call;

typedef struct {
    const char *method;
    mt_code (*run)(mt_call *call, mt_err *err);
} mt_handler;

/* Each ends with a NULL method. */
extern const mt_handler mt_server_handlers[], mt_collection_handlers[], mt_lifecycle_handlers[],
    mt_query_handlers[], mt_search_handlers[], mt_analyzer_handlers[], mt_partition_handlers[];

/* An empty message. Never NULL: once memory has run out, it is one that will not be sent. */
void *mt_wire_new(mt_call *call, const ProtobufCMessageDescriptor *type);
#define WIRE_NEW(call, name) mt_wire_new(call, &wire__##name##__descriptor)

/* Appends to a repeated field of a message. */
#define WIRE_ADD(call, message, field, value)                                               \
    do {                                                                                    \
        void *grown = mt_arena_grow(&(call)->arena, (message)->field, (message)->n_##field, \
                                    sizeof *(message)->field);                              \
        if (grown && !(call)->arena.failed) {                                               \
            (message)->field = grown;                                                       \
            (message)->field[(message)->n_##field++] = (value);                             \
        }                                                                                   \
    } while (0)

#define WIRE_NAMES(message, field) \
    ((mt_names){(const char *const *)(message)->field, (message)->n_##field})
#define WIRE_PAIRS(call, message, field) \
    mt_pairs_from_wire(call, (message)->field, (message)->n_##field)
#define WIRE_SET_PAIRS(call, message, field, pairs) \
    ((message)->n_##field = mt_pairs_to_wire(call, pairs, &(message)->field))

/* The collection that a request names. */
#define WIRE_REF(call, request) \
    ((mt_ref){mt_call_database(call, (request)->db_name), (request)->collection_name})

static inline const char *mt_call_database(const mt_call *call, const char *named)
{
    return *named ? named : *call->database ? call->database : "default";
}

static inline mt_bytes mt_bytes_from_wire(ProtobufCBinaryData bytes)
{
    return (mt_bytes){bytes.data, bytes.len};
}

static inline ProtobufCBinaryData mt_bytes_to_wire(mt_bytes bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

mt_pairs mt_pairs_from_wire(mt_call *call, Wire__Pair *const *pairs, size_t count);
size_t mt_pairs_to_wire(mt_call *call, mt_pairs pairs, Wire__Pair ***out);

/* These keep what they give in call->info. */
mt_code mt_call_collection(mt_call *call, mt_ref ref, const mt_collection_info **out, mt_err *err);
mt_code mt_call_database_info(mt_call *call, const char *named, const mt_database_info **out,
                              mt_err *err);
