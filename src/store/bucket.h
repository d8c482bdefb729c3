/* Requests to one bucket: signed for its service, retried, and explained when they fail. */
#pragma once

#include "store/keyring.h"
#include "store/place.h"
#include "store/store.h"

typedef struct {
    const mt_place *place;
    mt_keyring keyring;
    pthread_mutex_t lock;
    char region[MT_REGION_SIZE]; /* The store may correct it. */
} mt_bucket;

typedef struct {
    const char *address; /* For messages. */
    const char *key;     /* Empty for the bucket itself. */
    mt_pairs query;      /* Sorted by key. */
    mt_range range;      /* All of the object if its size is 0. */
    const char *etag;    /* Unless NULL, the object must still have it. */
} mt_bucket_request;

/* The place outlives the bucket. */
void mt_bucket_init(mt_bucket *bucket, mt_http *http, const mt_place *place);

/* Thread-safe. `http` holds only what to do with the body. Succeeds with status 2xx, or 416 for a
 * range past the end. The caller frees the reply's body, even after a failure. */
mt_code mt_bucket_get(mt_bucket *bucket, const mt_bucket_request *request, mt_http_request http,
                      mt_http_reply *reply, mt_err *err);
