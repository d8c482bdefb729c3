/* What the handlers of searches and queries share. */
#pragma once

#include "server/call.h"

/* A part of a request that mtable lacks. */
typedef struct {
    const char *name;
    bool present;
} mt_feature;

mt_code mt_refuse_features(const mt_feature *features, size_t count, mt_err *err);

/* Fails if the number of rows alone shows that a reply could not hold them. */
mt_code mt_result_check_size(const mt_result_info *info, mt_err *err);

/* The whole of call->result as one batch, after that check. */
mt_code mt_call_read_all(mt_call *call, mt_batch *out, mt_err *err);
