#include "server/call.h"

void *mt_wire_new(mt_call *call, const ProtobufCMessageDescriptor *type)
{
    void *message = mt_arena_alloc(&call->arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message = message ? message : call->spare_message);
    return message;
}

mt_pairs mt_pairs_from_wire(mt_call *call, Wire__Pair *const *pairs, size_t count)
{
    mt_pair *items = MT_NEW(&call->arena, mt_pair, count);
    for (size_t i = 0; items && i < count; i++)
        items[i] = (mt_pair){pairs[i]->key, pairs[i]->value};
    return (mt_pairs){items, items ? count : 0};
}

size_t mt_pairs_to_wire(mt_call *call, mt_pairs pairs, Wire__Pair ***out)
{
    Wire__Pair **items = *out = MT_NEW(&call->arena, Wire__Pair *, pairs.count);
    for (size_t i = 0; items && i < pairs.count; i++) {
        items[i] = WIRE_NEW(call, pair);
        items[i]->key = (char *)pairs.items[i].key;
        items[i]->value = (char *)pairs.items[i].value;
    }
    return pairs.count;
}

mt_code mt_call_collection(mt_call *call, mt_ref ref, const mt_collection_info **out, mt_err *err)
{
    MT_TRY(mt_collection_describe(call->engine, ref, out, err));
    call->info = *out;
    return MT_OK;
}

mt_code mt_call_database_info(mt_call *call, const char *named, const mt_database_info **out,
                              mt_err *err)
{
    MT_TRY(mt_database_describe(call->engine, mt_call_database(call, named), out, err));
    call->info = *out;
    return MT_OK;
}
