/* Turns a request to a bucket into the URL and headers that its service wants. */
#pragma once

#include "store/bucket.h"

mt_code mt_sign_request(const mt_place *place, const char *region, const mt_keys *keys,
                        const mt_bucket_request *request, mt_arena *arena, mt_http_request *out,
                        mt_err *err);
