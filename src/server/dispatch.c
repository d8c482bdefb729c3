/* From a call's bytes to its handler, and from the handler's outcome to bytes. */
#include "base/cursor.h"
#include "base/text.h"
#include "server/call.h"
#include "server/exchange.h"

enum { MAX_DEPTH = 64, VARINT = 0, FIXED64 = 1, COUNTED = 2, FIXED32 = 5 };
static const size_t CALL_MEMORY = (size_t)3 << 30;
static const char SERVICE_PATH[] = "/milvus.proto.milvus.MilvusService/";

/* protobuf-c would recurse without limit, and cut a string short at a NUL. */
static mt_code screen(mt_bytes message, const ProtobufCMessageDescriptor *type, int depth,
                      mt_err *err)
{
    if (depth > MAX_DEPTH)
        return mt_fail(err, MT_ETOOLARGE, "the request nests more than %d messages deep",
                       MAX_DEPTH);
    mt_cursor in = mt_cursor_over(message);
    while (in.left && !in.bad) {
        uint64_t tag = mt_take_varint(&in), wire = tag & 7;
        uint64_t size = wire == FIXED64 ? 8 : wire == FIXED32 ? 4 : mt_take_varint(&in);
        mt_bytes value = mt_take_bytes(&in, wire == VARINT ? 0 : size);
        in.bad |= tag > UINT32_MAX ||
                  (wire != VARINT && wire != FIXED64 && wire != COUNTED && wire != FIXED32);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        if (!field || wire != COUNTED || !value.size)
            continue;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            MT_TRY(screen(value, field->descriptor, depth + 1, err));
        if (field->type == PROTOBUF_C_TYPE_STRING &&
            (memchr(value.data, 0, value.size) || !mt_text_is_utf8(value)))
            return mt_fail(err, MT_EPARAM, "%s holds a NUL or is not UTF-8", field->name);
    }
    return in.bad ? mt_fail(err, MT_EPARAM, "the request is not valid protobuf") : MT_OK;
}

static void *allocate(void *arena, size_t size)
{
    return mt_arena_alloc(arena, size, 1);
}

static void leave_to_arena(void *arena, void *memory)
{
    (void)arena, (void)memory;
}

static mt_code run(mt_call *call, const ProtobufCMethodDescriptor *method, mt_bytes request,
                   mt_err *err)
{
    static const mt_handler *const tables[] = {
        mt_search_handlers,    mt_query_handlers,    mt_server_handlers,   mt_collection_handlers,
        mt_lifecycle_handlers, mt_analyzer_handlers, mt_partition_handlers};
    const mt_handler *found = NULL;
    for (size_t t = 0; t < MT_COUNT(tables); t++)
        for (const mt_handler *handler = tables[t]; !found && handler->method; handler++)
            found = strcmp(handler->method, method->name) == 0 ? handler : NULL;
    if (!found)
        return mt_refuse_write(method->name, err);

    MT_TRY(screen(request, method->input, 0, err));
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &call->arena};
    call->request =
        protobuf_c_message_unpack(method->input, &allocator, request.size, request.data);
    call->reply = mt_wire_new(call, method->output);
    MT_TRY(mt_arena_check(&call->arena, err));
    if (!call->request)
        return mt_fail(err, MT_EPARAM, "the request is not a valid %s message", method->name);
    MT_TRY(found->run(call, err));
    MT_TRY(mt_arena_check(&call->arena, err));
    if (protobuf_c_message_get_packed_size(call->reply) > MT_MAX_REPLY_SIZE)
        return mt_fail(err, MT_ETOOLARGE, MT_REPLY_TOO_LARGE);
    return MT_OK;
}

/* Clients from before Milvus 2.3 read only this older code, and pymilvus reads both. */
static int32_t legacy_code(mt_code code)
{
    return code == MT_ENOCOLLECTION ? 4 : code == MT_ENOINDEX ? 25 : code == MT_EPARAM ? 5 : 1;
}

static void pack(const void *message, mt_buffer *out)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *frame = mt_buffer_extend(out, MT_GRPC_PREFIX_SIZE + size);
    if (!frame)
        return;
    uint32_t length = __builtin_bswap32((uint32_t)size);
    frame[0] = 0;
    memcpy(frame + 1, &length, sizeof length);
    protobuf_c_message_pack(message, frame + MT_GRPC_PREFIX_SIZE);
}

/* Every reply is a Status, or starts with one as Refusal does. */
static void answer(mt_call *call, const ProtobufCMethodDescriptor *method, mt_bytes request,
                   mt_buffer *out)
{
    mt_err err;
    mt_buffer reason = {0};
    Wire__Status status = WIRE__STATUS__INIT;
    call->status = status;
    Wire__Refusal refusal = WIRE__REFUSAL__INIT;
    void *reply = &refusal;
    if (run(call, method, request, &err)) {
        mt_buffer_format(&reason, "%s%s", err.message,
                         err.code == MT_EPARAM ? ": invalid parameter" : "");
        status.code = (int32_t)err.code;
        status.error_code = legacy_code(err.code);
        status.reason = reason.failed ? err.message : (char *)reason.data;
    } else {
        reply = call->reply;
        status = call->status;
    }
    if (method->output == &wire__status__descriptor)
        reply = &status;
    else
        *(Wire__Status **)((char *)reply + offsetof(Wire__Refusal, status)) = &status;
    pack(reply, out);
    mt_buffer_free(&reason);
}

void mt_exchange_answer(mt_engine *engine, mt_exchange *exchange)
{
    const ProtobufCMethodDescriptor *method = NULL;
    if (mt_starts_with(exchange->path, SERVICE_PATH))
        method = protobuf_c_service_descriptor_get_method_by_name(
            &wire__milvus__descriptor, exchange->path + strlen(SERVICE_PATH));
    mt_cursor in = mt_cursor_over(mt_buffer_bytes(&exchange->request));
    bool compressed = mt_take_uint(&in, 1);
    mt_bytes request = mt_take_bytes(&in, __builtin_bswap32((uint32_t)mt_take_uint(&in, 4)));
    if (!method || compressed) {
        mt_exchange_refuse(exchange, MT_GRPC_UNIMPLEMENTED,
                           method ? "mtable does not take compressed requests"
                                  : "mtable does not have this method");
        return;
    }
    if (in.bad || in.left) {
        mt_exchange_refuse(exchange, MT_GRPC_INTERNAL, "the request is not exactly one message");
        return;
    }
    mt_call call = {.engine = engine, .database = exchange->database, .arena.limit = CALL_MEMORY};
    answer(&call, method, request, &exchange->reply);
    if (exchange->reply.failed)
        mt_exchange_refuse(exchange, MT_GRPC_RESOURCE_EXHAUSTED, "out of memory");
    mt_result_free(call.result);
    mt_free(call.info);
    mt_arena_release(&call.arena);
}
