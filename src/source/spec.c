#include "source/spec.h"

#include <limits.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "store/file.h"
#include "store/path.h"

enum { MAX_SPEC_SIZE = 1 << 20 };

static const mt_format *const formats[] = {&mt_milvus_table_format};

static mt_code parse(const char *spec, json_object **out, mt_err *err)
{
    if (strlen(spec) > MAX_SPEC_SIZE)
        return mt_fail(err, MT_ETOOLARGE, "external_spec is longer than 1 MiB");
    MT_TRY(mt_json_parse_argument(mt_text(spec), "external_spec", out, err));
    json_object *extfs = json_object_object_get(*out, "extfs");
    if (json_object_is_type(*out, json_type_object) &&
        (!extfs || json_object_is_type(extfs, json_type_object)))
        return MT_OK;
    json_object_put(*out);
    return mt_fail(err, MT_EPARAM, "external_spec%s is not a JSON object", extfs ? "'s extfs" : "");
}

mt_code mt_spec_format(const char *spec, const mt_format **out, mt_err *err)
{
    json_object *root;
    MT_TRY(parse(spec, &root, err));
    json_object *format = json_object_object_get(root, "format");
    mt_bytes name = format ? mt_json_text(format) : mt_text("parquet");
    *out = NULL;
    for (size_t i = 0; i < MT_COUNT(formats); i++)
        if (mt_bytes_equal(name, mt_text(formats[i]->name)))
            *out = formats[i];
    mt_code rc = *out ? MT_OK
                      : mt_fail(err, MT_EPARAM,
                                "the external format \"%.*s\" is not supported; for a Milvus "
                                "snapshot, external_spec is " MT_MIRROR_SPEC,
                                MT_QUOTE(name));
    json_object_put(root);
    return rc;
}

static mt_code redact(const char *spec, mt_arena *arena, const char **out, mt_err *err)
{
    static const char *const secrets[] = {"access_key_id", "access_key_value", "ssl_ca_cert",
                                          "external_id"};
    json_object *root;
    MT_TRY(parse(spec, &root, err));
    json_object *extfs = json_object_object_get(root, "extfs");
    bool failed = false;
    for (size_t i = 0; i < MT_COUNT(secrets); i++) {
        json_object *secret = json_object_object_get(extfs, secrets[i]);
        if (secret && !mt_is_blank(json_object_get_string(secret)))
            failed |= json_object_object_add(extfs, secrets[i], json_object_new_string("***")) != 0;
    }
    const char *text = extfs ? mt_json_print(root) : spec;
    *out = text && !failed ? mt_arena_string(arena, text) : NULL;
    json_object_put(root);
    return *out ? MT_OK : mt_out_of_memory(err);
}

mt_code mt_source_address(const char *source, mt_arena *arena, const char **out, mt_err *err)
{
    const char *rest = mt_path_after_scheme(source);
    if (rest && !mt_starts_with(source, "file:///"))
        return mt_fail(
            err, MT_EPARAM,
            "sources at %.*s are not allowed: mtable reads snapshots by local path or file:/// URL",
            (int)MT_MIN(rest - source, 40), source);
    const char *path = rest ? rest : source;
    char working[PATH_MAX] = "";
    if (*path == '\0' || strlen(path) >= PATH_MAX)
        return mt_fail(err, MT_EPARAM, "the source's path is %s", *path ? "too long" : "empty");
    if (*path != '/' && !getcwd(working, sizeof working))
        return mt_file_error("the working directory", err);
    /* ".." stays: after a link it does not lead where the text suggests. */
    *out = mt_arena_format(arena, "%s%s%s", working, *working ? "/" : "", path);
    return mt_arena_check(arena, err);
}

mt_code mt_source_check(const char *source, const char *spec, mt_arena *arena,
                        const char **shown_source, const char **shown_spec, mt_err *err)
{
    if (mt_is_blank(source) || mt_is_blank(spec))
        return mt_fail(err, MT_EPARAM,
                       "external_source and external_spec must both be set: mtable serves only "
                       "external collections");
    const mt_format *format;
    MT_TRY(mt_spec_format(spec, &format, err));
    MT_TRY(mt_source_address(source, arena, shown_source, err));
    if (mt_path_after_scheme(source))
        *shown_source = source;
    return redact(spec, arena, shown_spec, err);
}
