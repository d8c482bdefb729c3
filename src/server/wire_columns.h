/* Result columns as messages, which borrow from the columns where the layouts agree. */
#pragma once

#include "server/call.h"

Wire__Column *mt_column_to_wire(mt_call *call, const mt_field *field, const mt_column *column);
Wire__Keys *mt_keys_to_wire(mt_call *call, const mt_column *keys);

typedef struct {
    Wire__Column **columns;
    char **names;
    size_t n_columns, n_names;
} mt_wire_fields;

mt_wire_fields mt_fields_to_wire(mt_call *call, const mt_result_info *info, const mt_batch *batch);

#define WIRE_SET_FIELDS(call, message, info, batch)                 \
    do {                                                            \
        mt_wire_fields made = mt_fields_to_wire(call, info, batch); \
        (message)->fields_data = made.columns;                      \
        (message)->n_fields_data = made.n_columns;                  \
        (message)->output_fields = made.names;                      \
        (message)->n_output_fields = made.n_names;                  \
    } while (0)
