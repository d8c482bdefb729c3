/* HTTP requests over connections that are kept and reused. Certificates are verified, and
 * redirects are never followed. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "base/progress.h"

typedef struct mt_http mt_http;

enum { MT_HTTP_MAX_HEADERS = 8 };

typedef struct {
    const char *method; /* NULL for GET. */
    const char *url;
    const char *headers[MT_HTTP_MAX_HEADERS]; /* "Name: value"; NULL entries are skipped. */
    const char *body;
    /* With a scope, "aws:amz:REGION:SERVICE", the request gets a SigV4 signature. */
    const char *scope, *key_id, *secret;
    const char *ca;    /* PEM text to trust instead of the system's, or NULL. */
    bool link_local;   /* To a metadata service: never through a proxy, and soon given up. */
    size_t body_limit; /* 0 for a small one. */
    /* Unless NULL, takes the body of a successful reply, in order. False ends the request. */
    bool (*take)(void *context, uint64_t position, mt_bytes piece);
    void *context;
} mt_http_request;

/* Headers that are absent are empty. */
typedef struct {
    long status; /* 0 if no whole reply came; `failure` then says why. */
    char failure[256];
    bool transient; /* Another try may go better. */
    bool too_large;
    char etag[160], content_range[96], region[80], date[48], retry_after[48];
    uint64_t received;
    mt_buffer body; /* Followed by a NUL. The caller frees it. */
} mt_http_reply;

/* A request is given up when nothing has come for stall_ms. */
mt_code mt_http_open(int64_t stall_ms, mt_http **out, mt_err *err);
void mt_http_close(mt_http *http);

/* Ends the requests that are under way, and fails all later ones. */
void mt_http_cancel(mt_http *http);

/* One try. `reply` starts as {0}, and can be used again. */
void mt_http_send(mt_http *http, const mt_http_request *request, mt_http_reply *reply);

/* After a try, counted from 1: waits and gives true if it failed in a way that is worth another. */
bool mt_http_retry(mt_http *http, const mt_http_reply *reply, int tries);

typedef struct {
    int most_tries;
    int64_t longest_pause_ms; /* A server that asks for a longer one is not tried again. */
    mt_progress *progress;    /* Unless NULL, ends a pause when its task should stop. */
} mt_http_patience;

bool mt_http_retry_within(mt_http *http, const mt_http_reply *reply, int tries,
                          mt_http_patience patience);

typedef struct {
    uint64_t requests, faults, bytes;
} mt_http_totals;

mt_http_totals mt_http_traffic(mt_http *http);
