/* Result columns as messages, which borrow from the columns where the layouts agree. */
#pragma once

#include "server/call.h"

Wire__Column *mt_column_to_wire(mt_call *call, const mt_field *field, const mt_column *column);
Wire__Keys *mt_keys_to_wire(mt_call *call, const mt_column *keys);
