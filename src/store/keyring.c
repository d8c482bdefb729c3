#include "store/keyring.h"

#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "store/environment.h"
#include "store/file.h"
#include "store/path.h"
#include "store/url.h"
#include "store/xml.h"

enum { RENEW_MARGIN_MS = 5 * 60 * 1000, MAX_TOKEN_SIZE = 1 << 16 };

typedef struct {
    const mt_keyring *keyring;
    mt_arena *arena;
    mt_http_reply reply;
    mt_keys keys;
    const char *expiration;
} fetch;

static mt_code obtain(fetch *f, const mt_identity *identity, mt_err *err);

/* Leaves a successful reply's body in f->reply. */
static mt_code ask(fetch *f, const char *service, const mt_http_request *request, mt_err *err)
{
    MT_TRY(mt_arena_check(f->arena, err));
    int tries = 0;
    do
        mt_http_send(f->keyring->http, request, &f->reply);
    while ((f->reply.status || !request->link_local) &&
           mt_http_retry(f->keyring->http, &f->reply, ++tries));
    if (f->reply.status == 200 && !f->reply.too_large)
        return MT_OK;
    if (!f->reply.status || f->reply.too_large)
        return mt_fail(err, MT_ECREDENTIALS, "no credentials from %s: %s", service,
                       f->reply.too_large ? "its reply is too large" : f->reply.failure);
    return mt_fail(err, MT_ECREDENTIALS, "no credentials from %s: it answered %ld %s", service,
                   f->reply.status, mt_xml_error_code(mt_buffer_bytes(&f->reply.body), f->arena));
}

static const char *body_text(fetch *f)
{
    const char *text = mt_arena_text(f->arena, mt_text_trim(mt_buffer_bytes(&f->reply.body)));
    return text ? text : "";
}

/* Read for each use, since whoever wrote the token replaces it. */
static mt_code read_token(const char *path, mt_arena *arena, const char **out, mt_err *err)
{
    uint8_t *content = MT_NEW(arena, uint8_t, MAX_TOKEN_SIZE + 1);
    FILE *file = content ? fopen(path, "re") : NULL;
    if (!file)
        return content ? mt_file_error(path, err) : mt_out_of_memory(err);
    size_t size = fread(content, 1, MAX_TOKEN_SIZE + 1, file);
    fclose(file);
    if (size > MAX_TOKEN_SIZE)
        return mt_fail(err, MT_ETOOLARGE, "the token in %s is larger than 64 KiB", path);
    *out = mt_arena_text(arena, mt_text_trim((mt_bytes){content, size}));
    return mt_arena_check(arena, err);
}

static mt_code from_sts(fetch *f, const mt_identity *identity, mt_err *err)
{
    const char *region = f->keyring->region, *web_token = NULL;
    mt_http_request request = {.url = identity->endpoint};
    if (identity->kind == MT_WEB_IDENTITY) {
        MT_TRY(read_token(identity->token_file, f->arena, &web_token, err));
    } else {
        MT_TRY(obtain(f, identity->base, err));
        request.scope = mt_arena_format(f->arena, "aws:amz:%s:sts", region);
        request.key_id = f->keys.key_id;
        request.secret = f->keys.secret;
        request.headers[0] =
            f->keys.token ? mt_arena_format(f->arena, "x-amz-security-token: %s", f->keys.token)
                          : NULL;
    }
    if (!request.url && !mt_is_aws_region(region))
        return mt_fail(err, MT_EPARAM, "%s is no AWS region, so STS needs AWS_ENDPOINT_URL_STS",
                       region);
    if (!request.url)
        request.url = mt_arena_format(f->arena, "https://sts.%s.amazonaws.com%s/", region,
                                      mt_starts_with(region, "cn-") ? ".cn" : "");
    const mt_pair form[] = {
        {"Action", web_token ? "AssumeRoleWithWebIdentity" : "AssumeRole"},
        {"Version", "2011-06-15"},
        {"RoleArn", identity->role},
        {"RoleSessionName", identity->session_name ? identity->session_name : "mtable"},
        {"ExternalId", web_token ? NULL : identity->external_id},
        {"WebIdentityToken", web_token},
    };
    mt_buffer body = {0};
    mt_url_add_query((mt_pairs){form, MT_COUNT(form)}, &body);
    request.body = (const char *)body.data;
    request.headers[1] = "Content-Type: application/x-www-form-urlencoded";
    mt_code rc = body.failed ? mt_out_of_memory(err) : ask(f, "STS", &request, err);
    mt_buffer_free(&body);
    if (rc)
        return mt_wrap(err, "role %.300s", identity->role);
    mt_xml xml;
    mt_xml_parse(mt_buffer_bytes(&f->reply.body), f->arena, &xml);
    f->keys = (mt_keys){mt_xml_find(xml, "AccessKeyId"), mt_xml_find(xml, "SecretAccessKey"),
                        mt_xml_find(xml, "SessionToken")};
    f->expiration = mt_xml_find(xml, "Expiration");
    return MT_OK;
}

static const char *json_string(json_object *root, const char *key, mt_arena *arena)
{
    mt_bytes text = mt_json_text(mt_json_member(root, key));
    return text.size ? mt_arena_text(arena, text) : NULL;
}

static mt_code ask_for_json(fetch *f, const char *service, const mt_http_request *request,
                            mt_err *err)
{
    MT_TRY(ask(f, service, request, err));
    json_object *root;
    if (mt_json_parse(mt_buffer_bytes(&f->reply.body), &root, err))
        return mt_wrap(err, "the reply of %s", service);
    f->keys = (mt_keys){json_string(root, "AccessKeyId", f->arena),
                        json_string(root, "SecretAccessKey", f->arena),
                        json_string(root, "Token", f->arena)};
    f->expiration = json_string(root, "Expiration", f->arena);
    json_object_put(root);
    return MT_OK;
}

static mt_code from_container(fetch *f, const mt_identity *identity, mt_err *err)
{
    const char *token = identity->token;
    if (identity->token_file)
        MT_TRY(read_token(identity->token_file, f->arena, &token, err));
    mt_http_request request = {
        .url = identity->endpoint,
        .link_local = true,
        .headers = {token ? mt_arena_format(f->arena, "Authorization: %s", token) : NULL}};
    return ask_for_json(f, "the container's credential service", &request, err);
}

/* Version 2 of the service: a session token first, then the role's name, then its keys. */
static mt_code from_instance(fetch *f, const mt_identity *identity, mt_err *err)
{
    static const char service[] = "the instance metadata service";
    mt_http_request request = {"PUT",
                               mt_path_join(f->arena, identity->endpoint, "latest/api/token"),
                               {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                               .body = "",
                               .link_local = true};
    MT_TRY(ask(f, service, &request, err));
    const char *roles =
        mt_path_join(f->arena, identity->endpoint, "latest/meta-data/iam/security-credentials");
    request = (mt_http_request){
        .url = mt_arena_format(f->arena, "%s/", roles ? roles : ""),
        .link_local = true,
        .headers = {mt_arena_format(f->arena, "X-aws-ec2-metadata-token: %s", body_text(f))}};
    MT_TRY(ask(f, service, &request, err));
    if (!mt_is_made_of(body_text(f), "+=,.@_-"))
        return mt_fail(err, MT_ECREDENTIALS, "no credentials from %s: it names no role", service);
    request.url = mt_arena_format(f->arena, "%s%s", request.url, body_text(f));
    return ask_for_json(f, service, &request, err);
}

static mt_code obtain(fetch *f, const mt_identity *identity, mt_err *err)
{
    switch (identity->kind) {
    case MT_ANONYMOUS:
        return mt_fail(err, MT_ECREDENTIALS,
                       "mtable has no credentials of its own to assume a role with");
    case MT_STATIC_KEYS:
        f->keys = (mt_keys){identity->key_id, identity->secret, identity->token};
        return MT_OK;
    case MT_ASSUMED_ROLE:
    case MT_WEB_IDENTITY: MT_TRY(from_sts(f, identity, err)); break;
    case MT_CONTAINER_ROLE: MT_TRY(from_container(f, identity, err)); break;
    case MT_INSTANCE_ROLE: MT_TRY(from_instance(f, identity, err)); break;
    }
    return f->keys.key_id && f->keys.secret
               ? MT_OK
               : mt_fail(err, MT_ECREDENTIALS, "the credential service's reply holds no keys");
}

/* With the lock held, so that one thread renews for all. */
static mt_code renew(mt_keyring *keyring, int64_t now, mt_err *err)
{
    mt_arena arena = {0};
    fetch f = {.keyring = keyring, .arena = &arena};
    mt_code rc = obtain(&f, keyring->identity, err);
    mt_buffer_free(&f.reply.body);
    if (rc) {
        mt_arena_release(&arena);
        return rc;
    }
    struct tm time = {0};
    bool expires = f.expiration && strptime(f.expiration, "%Y-%m-%dT%H:%M:%S", &time);
    keyring->expires_at = expires ? (int64_t)timegm(&time) * 1000 : INT64_MAX;
    keyring->renew_at =
        keyring->expires_at - MT_MIN((int64_t)RENEW_MARGIN_MS, (keyring->expires_at - now) / 2);
    if (keyring->identity->renew_ms)
        keyring->renew_at = MT_MIN(keyring->renew_at, now + keyring->identity->renew_ms);
    mt_arena_release(&keyring->arena);
    keyring->arena = arena;
    keyring->keys = f.keys;
    return MT_OK;
}

mt_code mt_keyring_get(mt_keyring *keyring, mt_arena *arena, mt_keys *out, mt_err *err)
{
    *out = (mt_keys){0};
    if (keyring->identity->kind == MT_ANONYMOUS)
        return MT_OK;
    pthread_mutex_lock(&keyring->lock);
    int64_t now = mt_unix_ms();
    mt_interrupt interrupt = mt_thread_interrupt;
    mt_thread_interrupt = (mt_interrupt){0}; /* The new keys are for every caller. */
    mt_code rc = now >= keyring->renew_at ? renew(keyring, now, err) : MT_OK;
    mt_thread_interrupt = interrupt;
    if (rc && (now = mt_unix_ms()) < keyring->expires_at) {
        mt_log(MT_LOG_WARNING, "%s; the old ones are still valid", err->message);
        keyring->renew_at = now + (keyring->expires_at - now) / 4;
        rc = MT_OK;
    }
    const mt_keys *keys = &keyring->keys;
    if (!rc)
        *out = (mt_keys){mt_arena_string(arena, keys->key_id), mt_arena_string(arena, keys->secret),
                         keys->token ? mt_arena_string(arena, keys->token) : NULL};
    pthread_mutex_unlock(&keyring->lock);
    return rc ? rc : mt_arena_check(arena, err);
}

bool mt_keyring_discard(mt_keyring *keyring, const mt_keys *refused)
{
    if (keyring->identity->kind == MT_ANONYMOUS || keyring->identity->kind == MT_STATIC_KEYS)
        return false;
    pthread_mutex_lock(&keyring->lock);
    if (strcmp(keyring->keys.secret, refused->secret) == 0) /* Else another thread has renewed. */
        keyring->renew_at = keyring->expires_at = 0;
    pthread_mutex_unlock(&keyring->lock);
    return true;
}

void mt_keyring_free(mt_keyring *keyring)
{
    mt_arena_release(&keyring->arena);
}
