#include "store/extfs.h"

#include "base/log.h"
#include "base/text.h"
#include "store/environment.h"
#include "store/url.h"

typedef enum { TEXT, SECRET, BOOLEAN, UNSUPPORTED } key_kind;

static const struct {
    const char *name;
    key_kind kind;
} keys[] = {
    {"cloud_provider", TEXT},
    {"region", TEXT},
    {"endpoint_url", TEXT},
    {"bucket_name", TEXT},
    {"storage_type", TEXT},
    {"use_ssl", BOOLEAN},
    {"use_virtual_host", BOOLEAN},
    {"ssl_ca_cert", SECRET},
    {"access_key_id", SECRET},
    {"access_key_value", SECRET},
    {"anonymous", BOOLEAN},
    {"role_arn", TEXT},
    {"session_name", TEXT},
    {"external_id", SECRET},
    {"load_frequency", TEXT},
    {"use_iam", BOOLEAN},
    {"iam_endpoint", TEXT},
    {"gcp_target_service_account", UNSUPPORTED},
    {"azure_client_id", UNSUPPORTED},
    {"azure_tenant_id", UNSUPPORTED},
    {"azure_credential_endpoint", UNSUPPORTED},
    {"credential_endpoint", UNSUPPORTED},
};

static const key_kind *kind_of(const char *name)
{
    for (size_t i = 0; i < MT_COUNT(keys); i++)
        if (strcmp(keys[i].name, name) == 0)
            return &keys[i].kind;
    return NULL;
}

bool mt_extfs_is_secret(const char *key)
{
    return !kind_of(key) || *kind_of(key) == SECRET;
}

mt_code mt_extfs_check(mt_pairs extfs, mt_err *err)
{
    for (size_t i = 0; i < extfs.count; i++) {
        const char *name = extfs.items[i].key, *value = extfs.items[i].value;
        const key_kind *kind = kind_of(name);
        /* Someone may have put an access key where a name belongs. */
        if (!kind && name[strspn(name, "abcdefghijklmnopqrstuvwxyz_.")])
            return mt_fail(
                err, MT_EPARAM,
                "extfs has a key that is not allowed; keys are in lower case, as access_key_id is");
        if (!kind)
            return mt_fail(err, MT_EPARAM, "the extfs key \"%.40s\" is not allowed", name);
        if (*kind == BOOLEAN && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
            return mt_fail(err, MT_EPARAM, "extfs.%s must be \"true\" or \"false\"", name);
        if (*kind == UNSUPPORTED && *value)
            return mt_fail(err, MT_EPARAM,
                           "the credential mode of extfs.%s is not supported; use access_key_id "
                           "and access_key_value",
                           name);
    }
    return MT_OK;
}

const char *mt_extfs_get(mt_pairs extfs, const char *key)
{
    const char *value = mt_pairs_get(extfs, key);
    return mt_is_blank(value) ? NULL : value;
}

static mt_code own_identity(mt_pairs extfs, mt_arena *arena, mt_place *place, mt_identity *out,
                            mt_err *err)
{
    const char *service = mt_extfs_get(extfs, "iam_endpoint");
    bool on_instance = mt_pairs_flag(extfs, "use_iam");
    if (service && on_instance) {
        mt_url url;
        MT_TRY(mt_url_parse_endpoint(service, "extfs.iam_endpoint", false, arena, &url, err));
        place->iam_endpoint = mt_arena_format(arena, "%s://%s", url.scheme, url.host);
        *out = (mt_identity){MT_INSTANCE_ROLE, .endpoint = place->iam_endpoint};
        return mt_arena_check(arena, err);
    }
    return mt_aws_identity(on_instance, arena, out, err);
}

static mt_code borrowed_identity(mt_pairs extfs, mt_arena *arena, mt_place *place, mt_err *err)
{
    const char *role = mt_extfs_get(extfs, "role_arn"),
               *frequency = mt_extfs_get(extfs, "load_frequency");
    mt_identity *own = role ? MT_NEW(arena, mt_identity, 1) : &place->identity;
    MT_TRY(own ? own_identity(extfs, arena, place, own, err) : mt_out_of_memory(err));
    if (!role)
        return MT_OK;
    int64_t seconds = 0;
    if (frequency && (!mt_parse_int64(frequency, &seconds) || seconds < 1 || seconds > INT32_MAX))
        return mt_fail(err, MT_EPARAM, "extfs.load_frequency must be a positive number of seconds");
    place->identity = (mt_identity){MT_ASSUMED_ROLE,
                                    .role = role,
                                    .session_name = mt_extfs_get(extfs, "session_name"),
                                    .external_id = mt_extfs_get(extfs, "external_id"),
                                    .base = own,
                                    .renew_ms = 1000 * seconds};
    return mt_aws_endpoint("STS", arena, &place->identity.endpoint, err);
}

mt_code mt_extfs_identity(mt_pairs extfs, const char *provider, mt_author author, mt_arena *arena,
                          mt_place *place, bool *chosen, mt_err *err)
{
    const char *key_id = mt_extfs_get(extfs, "access_key_id"),
               *secret = mt_extfs_get(extfs, "access_key_value");
    const char *borrowing = mt_extfs_get(extfs, "role_arn")   ? "role_arn"
                            : mt_pairs_flag(extfs, "use_iam") ? "use_iam"
                                                              : NULL;
    bool anonymous = mt_pairs_flag(extfs, "anonymous");
    /* At Azure the ID is the account, which an anonymous reader names too. */
    bool has_keys = secret || (key_id && !(place->service == MT_AZURE && (anonymous || borrowing)));
    int modes = has_keys + (borrowing != NULL) + anonymous;
    if (has_keys && !(key_id && secret))
        return mt_fail(
            err, MT_EMISSING,
            "missing parameter: extfs.access_key_id and extfs.access_key_value go together");
    if (modes > 1 || (modes == 0 && author == MT_FROM_CLIENT))
        return mt_fail(err, MT_EPARAM,
                       "extfs must set exactly one credential mode: access_key_id with "
                       "access_key_value, role_arn, use_iam or anonymous");
    *chosen = modes;
    place->identity =
        (mt_identity){has_keys ? MT_STATIC_KEYS : MT_ANONYMOUS, .key_id = key_id, .secret = secret};
    if (!borrowing)
        return MT_OK;
    if (strcmp(provider, "aws") != 0 && strcmp(provider, "minio") != 0)
        return mt_fail(err, MT_EPARAM,
                       "the credential mode %s is not supported for %s; use access_key_id and "
                       "access_key_value",
                       borrowing, provider);
    place->borrows_identity = true;
    mt_code rc = borrowed_identity(extfs, arena, place, err);
    if (!rc || rc == MT_EPARAM || author == MT_FROM_OPERATOR)
        return rc;
    mt_log(MT_LOG_WARNING, "%s", err->message); /* It describes the server's own settings. */
    return mt_fail(
        err, MT_EDENIED,
        "%s needs --lend-credentials, and a server whose own identity is usable; its log says more",
        borrowing);
}
