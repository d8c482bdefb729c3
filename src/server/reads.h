/* What the handlers of searches and queries share. */
#pragma once

#include "server/call.h"

/* A part of a request that mtable lacks. */
typedef struct {
    const char *name;
    bool present;
} mt_feature;

mt_code mt_refuse_features(const mt_feature *features, size_t count, mt_err *err);

/* The whole of call->result as one batch, unless its size alone shows that it cannot be sent. */
mt_code mt_call_read_all(mt_call *call, mt_batch *out, mt_err *err);

#define WIRE_ADD_COLUMNS(call, message, info, batch)                                \
    for (size_t f = 0; f < (info)->field_count; f++) {                              \
        WIRE_ADD(call, message, fields_data,                                        \
                 mt_column_to_wire(call, &(info)->fields[f], &(batch).columns[f])); \
        WIRE_ADD(call, message, output_fields, (char *)(info)->fields[f].name);     \
    }
