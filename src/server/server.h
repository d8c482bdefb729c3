/* Serves an engine to Milvus clients over gRPC. */
#pragma once

#include "mtable/mtable.h"

typedef struct mt_server mt_server;

/* Binds "HOST:PORT"; port 0 picks a free one. An address other than loopback needs a token, which
 * may otherwise be NULL and outlives the server. Clients that connect wait until the server runs.
 */
mt_code mt_server_open(const char *address, const char *token, mt_server **out, mt_err *err);

/* Logs the address that was bound. Returns after SIGINT or SIGTERM, once no call is running. */
mt_code mt_server_run(mt_server *server, mt_engine *engine, mt_err *err);

/* Accepts NULL. */
void mt_server_close(mt_server *server);
