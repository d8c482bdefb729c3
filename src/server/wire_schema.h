/* Schemas to and from their messages. Both directions borrow strings. */
#pragma once

#include "server/call.h"

mt_field mt_field_from_wire(mt_call *call, const Wire__Field *field);
mt_schema mt_schema_from_wire(mt_call *call, const Wire__Schema *schema);
Wire__Schema *mt_schema_to_wire(mt_call *call, const mt_collection_info *collection);
