/* What a call's headers say: who is calling, from where, and with what patience. */
#pragma once

#include "server/exchange.h"
#include "server/server.h"

/* The name may be in any case; HTTP/2's pseudo-headers carry the method and path for HTTP/1 too. */
void mt_header_apply(const mt_server_options *options, mt_exchange *exchange, const char *name,
                     mt_bytes value);
