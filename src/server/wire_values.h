/* Filter templates and keys from their messages. The values borrow from those. */
#pragma once

#include "server/call.h"

mt_code mt_templates_from_wire(mt_call *call, Wire__Template *const *templates, size_t count,
                               mt_expression *out, mt_err *err);

/* A list. */
mt_value mt_keys_from_wire(mt_call *call, const Wire__Keys *keys);
