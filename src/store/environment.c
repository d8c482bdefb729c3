#include "store/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/c_locale.h"
#include "base/text.h"
#include "store/file.h"

enum { MAX_ROLE_CHAIN = 8 };

/* Later pairs win. A setting of a service, as "endpoint_url" under "s3 =", is "s3.endpoint_url". */
typedef struct {
    const char *name;
    mt_pair *items;
    size_t count;
    bool exists;
} profile;

/* NULL if the variable is unset or empty. */
static const char *from_environment(const char *name)
{
    const char *value = getenv(name);
    return mt_is_blank(value) ? NULL : value;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static const char *setting(const profile *p, const char *key)
{
    for (size_t i = p->count; i-- > 0;)
        if (mt_strcasecmp(p->items[i].key, key) == 0 && *p->items[i].value)
            return p->items[i].value;
    return NULL;
}

static bool names_section(mt_bytes header, const char *kind, const char *name)
{
    const uint8_t *close = memchr(header.data, ']', header.size);
    mt_bytes title =
        mt_text_trim((mt_bytes){header.data + 1, close ? (size_t)(close - header.data) - 1 : 0});
    size_t length = strlen(kind);
    if (length && title.size > length && memcmp(title.data, kind, length) == 0 &&
        title.data[length] <= ' ')
        title = mt_text_trim((mt_bytes){title.data + length, title.size - length});
    else if (length && strcmp(name, "default") != 0)
        return false;
    if (length && title.size > 2 && strchr("\"'", title.data[0]) &&
        title.data[title.size - 1] == title.data[0])
        title = (mt_bytes){title.data + 1, title.size - 2};
    return mt_bytes_equal(title, mt_text(name));
}

/* Adds the settings of the section "[kind name]". A file that is not there has none. */
static mt_code read_section(const char *variable, const char *file_name, const char *kind,
                            const char *name, mt_arena *arena, profile *p, mt_err *err)
{
    const char *path =
        either(from_environment(variable), mt_arena_format(arena, "~/.aws/%s", file_name));
    if (path && mt_starts_with(path, "~/"))
        path = mt_arena_format(arena, "%s%s", either(from_environment("HOME"), ""), path + 1);
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return !path                                 ? mt_out_of_memory(err)
               : errno == ENOENT || errno == ENOTDIR ? MT_OK
                                                     : mt_file_error(path, err);
    char *line = NULL;
    const char *parent = NULL;
    size_t parent_indent = 0;
    bool inside = false;
    for (size_t capacity = 0; !arena->failed && getline(&line, &capacity, file) >= 0;) {
        mt_bytes text = mt_text_trim(mt_text_without_bom(mt_text(line)));
        const uint8_t *equals = (const uint8_t *)strpbrk(line, "=:");
        size_t indent = strspn(line, " \t");
        if (text.size && text.data[0] == '[') {
            p->exists |= inside = names_section(text, kind, name);
            parent = NULL;
        } else if (inside && equals && text.data[0] != '#' && text.data[0] != ';' &&
                   (p->items = mt_arena_grow(arena, p->items, p->count, sizeof *p->items))) {
            mt_bytes key = mt_text_trim((mt_bytes){text.data, (size_t)(equals - text.data)});
            mt_bytes value =
                mt_text_trim((mt_bytes){equals + 1, (size_t)(text.data + text.size - equals) - 1});
            bool nested = parent && indent > parent_indent;
            parent_indent = nested ? parent_indent : indent;
            p->items[p->count] = (mt_pair){mt_arena_format(arena, "%s%s%.*s", nested ? parent : "",
                                                           nested ? "." : "", MT_QUOTE(key)),
                                           mt_arena_text(arena, value)};
            parent = nested ? parent : value.size ? NULL : p->items[p->count].key;
            p->count++;
        }
    }
    free(line);
    fclose(file);
    return mt_arena_check(arena, err);
}

/* NULL stands for the profile that the environment chooses. */
static mt_code read_profile(const char *name, mt_arena *arena, profile *out, mt_err *err)
{
    name = either(name,
                  either(from_environment("AWS_PROFILE"), from_environment("AWS_DEFAULT_PROFILE")));
    *out = (profile){.name = either(name, "default")};
    MT_TRY(read_section("AWS_CONFIG_FILE", "config", "profile", out->name, arena, out, err));
    MT_TRY(
        read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", "", out->name, arena, out, err));
    if (name && !out->exists)
        return mt_fail(err, MT_ECREDENTIALS, "the AWS profile \"%.100s\" does not exist", name);
    const char *services = setting(out, "services");
    return services
               ? read_section("AWS_CONFIG_FILE", "config", "services", services, arena, out, err)
               : MT_OK;
}

mt_code mt_aws_endpoint(const char *service, mt_arena *arena, const char **out, mt_err *err)
{
    char variable[32], key[32];
    snprintf(variable, sizeof variable, "AWS_ENDPOINT_URL_%s", service);
    snprintf(key, sizeof key, "%s.endpoint_url", service);
    profile p;
    MT_TRY(read_profile(NULL, arena, &p, err));
    *out = either(either(from_environment(variable), from_environment("AWS_ENDPOINT_URL")),
                  either(setting(&p, key), setting(&p, "endpoint_url")));
    return MT_OK;
}

bool mt_is_aws_region(const char *region)
{
    return mt_fnmatch("+([a-z])-+([a-z-])-+([0-9])", region, FNM_EXTMATCH) == 0;
}

mt_code mt_aws_region(mt_arena *arena, const char **out, mt_err *err)
{
    profile p;
    MT_TRY(read_profile(NULL, arena, &p, err));
    *out = either(either(from_environment("AWS_REGION"), from_environment("AWS_DEFAULT_REGION")),
                  setting(&p, "region"));
    return MT_OK;
}

/* Leaves *out alone if there are none. */
static mt_code static_keys(const char *key_id, const char *secret, const char *token,
                           const char *where, mt_identity *out, mt_err *err)
{
    if (!key_id != !secret)
        return mt_fail(err, MT_ECREDENTIALS,
                       "%s has only one of the access key ID and the secret access key", where);
    if (key_id)
        *out = (mt_identity){MT_STATIC_KEYS, .key_id = key_id, .secret = secret, .token = token};
    return MT_OK;
}

static mt_code keys_in_variables(mt_identity *out, mt_err *err)
{
    return static_keys(from_environment("AWS_ACCESS_KEY_ID"),
                       from_environment("AWS_SECRET_ACCESS_KEY"),
                       from_environment("AWS_SESSION_TOKEN"), "the environment", out, err);
}

static void container_role(mt_arena *arena, mt_identity *out)
{
    const char *relative = from_environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = relative ? mt_arena_format(arena, "http://169.254.170.2%s", relative)
                               : from_environment("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (url)
        *out =
            (mt_identity){MT_CONTAINER_ROLE, .endpoint = url,
                          .token = from_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
                          .token_file = from_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")};
}

static void instance_role(bool asked_for, const profile *p, mt_identity *out)
{
    const char *endpoint = either(from_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
                                  setting(p, "ec2_metadata_service_endpoint"));
    if ((asked_for || endpoint) &&
        mt_strcasecmp(either(from_environment("AWS_EC2_METADATA_DISABLED"), ""), "true") != 0)
        *out =
            (mt_identity){MT_INSTANCE_ROLE, .endpoint = either(endpoint, "http://169.254.169.254")};
}

static mt_code profile_identity(const profile *p, int depth, mt_arena *arena, mt_identity *out,
                                mt_err *err);

static mt_code profile_keys(const profile *p, mt_identity *out, mt_err *err)
{
    return static_keys(setting(p, "aws_access_key_id"), setting(p, "aws_secret_access_key"),
                       setting(p, "aws_session_token"), "the AWS profile", out, err);
}

static mt_code role_base(const profile *p, int depth, mt_arena *arena, mt_identity *out,
                         mt_err *err)
{
    const char *name = setting(p, "source_profile"),
               *origin = either(setting(p, "credential_source"), "");
    profile source;
    if (name && strcmp(name, p->name) == 0) {
        MT_TRY(profile_keys(p, out, err));
    } else if (name) {
        if (depth >= MAX_ROLE_CHAIN)
            return mt_fail(err, MT_ECREDENTIALS,
                           "source_profile leads through more than %d AWS profiles, or in a circle",
                           MAX_ROLE_CHAIN);
        MT_TRY(read_profile(name, arena, &source, err));
        MT_TRY(profile_identity(&source, depth + 1, arena, out, err));
    } else if (strcmp(origin, "Environment") == 0) {
        MT_TRY(keys_in_variables(out, err));
    } else if (strcmp(origin, "EcsContainer") == 0) {
        container_role(arena, out);
    } else if (strcmp(origin, "Ec2InstanceMetadata") == 0) {
        instance_role(true, p, out);
    }
    if (out->kind == MT_ANONYMOUS)
        return mt_fail(err, MT_ECREDENTIALS,
                       "the AWS profile \"%.100s\" names a role, but no source_profile or "
                       "credential_source gives keys for it",
                       p->name);
    return MT_OK;
}

static mt_code profile_identity(const profile *p, int depth, mt_arena *arena, mt_identity *out,
                                mt_err *err)
{
    static const char *const unsupported[] = {"sso_session", "sso_start_url", "credential_process",
                                              "mfa_serial", "login_session"};
    const char *role = setting(p, "role_arn");
    if (!role)
        MT_TRY(profile_keys(p, out, err));
    for (size_t i = 0; out->kind == MT_ANONYMOUS && i < MT_COUNT(unsupported); i++)
        if (setting(p, unsupported[i]))
            return mt_fail(err, MT_ECREDENTIALS,
                           "the AWS profile \"%.100s\" uses %s, which is not supported; `aws "
                           "configure export-credentials --format env` gives keys that work",
                           p->name, unsupported[i]);
    if (!role)
        return MT_OK;
    *out = (mt_identity){MT_WEB_IDENTITY, .role = role,
                         .session_name = setting(p, "role_session_name"),
                         .external_id = setting(p, "external_id"),
                         .token_file = setting(p, "web_identity_token_file")};
    MT_TRY(mt_aws_endpoint("STS", arena, &out->endpoint, err));
    if (out->token_file)
        return MT_OK;
    mt_identity *base = MT_NEW(arena, mt_identity, 1);
    out->kind = MT_ASSUMED_ROLE;
    return (out->base = base) ? role_base(p, depth, arena, base, err) : mt_out_of_memory(err);
}

mt_code mt_aws_identity(bool on_instance, mt_arena *arena, mt_identity *out, mt_err *err)
{
    *out = (mt_identity){.kind = MT_ANONYMOUS};
    MT_TRY(keys_in_variables(out, err));
    if (out->kind != MT_ANONYMOUS)
        return MT_OK;
    const char *token_file = from_environment("AWS_WEB_IDENTITY_TOKEN_FILE"),
               *role = from_environment("AWS_ROLE_ARN");
    if (token_file && role) {
        *out = (mt_identity){MT_WEB_IDENTITY, .role = role,
                             .session_name = from_environment("AWS_ROLE_SESSION_NAME"),
                             .token_file = token_file};
        return mt_aws_endpoint("STS", arena, &out->endpoint, err);
    }
    profile p;
    MT_TRY(read_profile(NULL, arena, &p, err));
    MT_TRY(profile_identity(&p, 0, arena, out, err));
    if (out->kind == MT_ANONYMOUS)
        container_role(arena, out);
    if (out->kind == MT_ANONYMOUS)
        instance_role(on_instance, &p, out);
    return mt_arena_check(arena, err);
}

mt_code mt_azure_settings(mt_arena *arena, mt_identity *identity, const char **endpoint,
                          mt_err *err)
{
    identity->key_id = either(identity->key_id, from_environment("AZURE_STORAGE_ACCOUNT"));
    identity->secret =
        either(from_environment("AZURE_STORAGE_KEY"), from_environment("AZURE_STORAGE_SAS_TOKEN"));
    char *rest = mt_arena_string(arena, from_environment("AZURE_STORAGE_CONNECTION_STRING"));
    for (char *value; (value = strsep(&rest, ";"));) {
        const char *key = strsep(&value, "=");
        if (mt_strcasecmp(key, "AccountName") == 0)
            identity->key_id = value;
        else if (mt_strcasecmp(key, "AccountKey") == 0 ||
                 mt_strcasecmp(key, "SharedAccessSignature") == 0)
            identity->secret = value;
        else if (mt_strcasecmp(key, "BlobEndpoint") == 0 ||
                 (mt_strcasecmp(key, "EndpointSuffix") == 0 && !*endpoint))
            *endpoint = value;
    }
    identity->kind = identity->secret ? MT_STATIC_KEYS : MT_ANONYMOUS;
    return mt_arena_check(arena, err);
}
