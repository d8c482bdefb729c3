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
