/* Where a source lies and who reads it, worked out from its URL and its spec's extfs by Milvus's
 * rules. Errors quote neither a URL that may hold a secret nor any secret value. */
#pragma once

#include "store/identity.h"

enum { MT_REGION_SIZE = 64 };

typedef enum { MT_LOCAL_DISK, MT_S3, MT_AZURE } mt_service;

/* Whose words are being read. A client must say everything; what the operator leaves out comes
 * from the process's environment. */
typedef enum { MT_FROM_CLIENT, MT_FROM_OPERATOR } mt_author;

typedef struct {
    mt_service service;
    /* One spelling for each object, however it was named: an absolute path, s3://bucket/key at
     * AWS, and http(s)://host/bucket/key or bucket.host/key elsewhere. */
    const char *address;

    /* The rest is for buckets. */
    const char *bucket_address; /* The start of `address`. */
    const char *host;           /* With its port. NULL at AWS, where it follows the region. */
    const char *bucket;
    const char
        *bucket_path; /* In a request without a virtual host; it may start with an account. */
    const char *region;
    const char *ca; /* PEM text, or a file's path; may be NULL. */
    bool tls, virtual_host;
    mt_identity identity;
    bool borrows_identity;    /* A client asks for the server's own. */
    const char *iam_endpoint; /* A client names this credential service. */
} mt_place;

mt_code mt_place_parse(const char *source, mt_pairs extfs, mt_author author, mt_arena *arena,
                       mt_place *out, mt_err *err);

/* The address of an --allow argument: a folder, or a URL that may stop at its host. */
mt_code mt_place_parse_prefix(const char *prefix, mt_arena *arena, const char **out, mt_err *err);
