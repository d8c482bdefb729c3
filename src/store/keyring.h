/* The present keys of an identity, fetched when first needed and renewed before they expire.
 * Thread-safe. */
#pragma once

#include <pthread.h>

#include "store/http.h"
#include "store/identity.h"

/* All NULL for an anonymous reader. */
typedef struct {
    const char *key_id, *secret, *token;
} mt_keys;

/* Starts with the first three members set and the lock initialised. They outlive the keyring. */
typedef struct {
    mt_http *http;
    const mt_identity *identity;
    const char *region;
    pthread_mutex_t lock;
    mt_arena arena;
    mt_keys keys;
    int64_t renew_at, expires_at; /* In Unix milliseconds. */
} mt_keyring;

/* Copies the keys to the arena. */
mt_code mt_keyring_get(mt_keyring *keyring, mt_arena *arena, mt_keys *out, mt_err *err);

/* For keys that a store has called expired. False if no others can be had. */
bool mt_keyring_discard(mt_keyring *keyring, const mt_keys *refused);
void mt_keyring_free(mt_keyring *keyring);
