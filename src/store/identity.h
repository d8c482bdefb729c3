/* Who reads a bucket: keys, or the way to get them. */
#pragma once

#include "base/arena.h"

typedef enum {
    MT_ANONYMOUS,
    MT_STATIC_KEYS,
    MT_ASSUMED_ROLE,
    MT_WEB_IDENTITY,
    MT_CONTAINER_ROLE,
    MT_INSTANCE_ROLE,
} mt_identity_kind;

/* Strings that do not apply are NULL. For Azure the key ID is the account, and the secret its key
 * or a shared access signature. */
typedef struct mt_identity {
    mt_identity_kind kind;
    const char *key_id, *secret, *token;
    const char *role, *session_name, *external_id;
    const char *token_file;
    const char *endpoint; /* Of the service that hands out keys; for STS, NULL means AWS's. */
    const struct mt_identity *base; /* The one that assumes the role. */
    int64_t renew_ms;               /* Unless 0, keys are fetched at least this often. */
} mt_identity;
