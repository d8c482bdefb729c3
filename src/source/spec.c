#include "source/spec.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

#include "base/c_locale.h"
#include "source/detection.h"
#include "store/extfs.h"
#include "store/path.h"

enum { MAX_SPEC_SIZE = 1 << 20 };

static const mt_format *const formats[] = {&mt_milvus_table_format, &mt_parquet_format,
                                           &mt_iceberg_format, &mt_lance_format, &mt_vortex_format};
static const char *const known_keys[] = {"format", "extfs", "columns", "snapshot_id"};

typedef struct {
    const mt_format *format;
    mt_pairs extfs;
    const char *shown;
    const int64_t *snapshot_id;
    bool names_format;
} parsed_spec;

/* Milvus's default is parquet. The operator's goes by the address. */
static mt_code choose_format(json_object *format, mt_origin origin, const mt_format **out,
                             mt_err *err)
{
    *out = origin.author == MT_FROM_OPERATOR ? mt_format_by_address(origin.source)
                                             : &mt_parquet_format;
    for (size_t i = 0; format && i < MT_COUNT(formats); i++)
        if (mt_bytes_equal(mt_json_text(format), mt_text((*out = formats[i])->name)))
            return MT_OK;
    return format ? mt_fail(err, MT_EPARAM,
                            "the external format \"%.*s\" is not supported; the formats are "
                            "milvus-table, parquet, iceberg-table, lance-table and vortex",
                            MT_QUOTE(mt_json_text(format)))
                  : MT_OK;
}

static mt_code take_snapshot_id(json_object *given, mt_arena *arena, parsed_spec *out, mt_err *err)
{
    int64_t *id = MT_NEW(arena, int64_t, 1);
    if (!(out->snapshot_id = id))
        return mt_out_of_memory(err);
    return mt_json_int64(given, id)
               ? MT_OK
               : mt_fail(err, MT_EPARAM, "external_spec's snapshot_id is no 64-bit integer");
}

static void set(json_object *object, const char *key, const char *value, mt_arena *arena)
{
    json_object *text = value ? json_object_new_string(value) : NULL;
    if (!text || json_object_object_add(object, key, text) != 0) {
        json_object_put(text);
        arena->failed = true;
    }
}

/* Takes the values out, and leaves the object as it may be shown. */
static mt_code take_extfs(json_object *extfs, mt_arena *arena, mt_pairs *out, mt_err *err)
{
    if (!json_object_is_type(extfs, json_type_object))
        return mt_fail(err, MT_EPARAM, "external_spec's extfs is not a JSON object");
    mt_pair *items = MT_NEW(arena, mt_pair, (size_t)json_object_object_length(extfs));
    if (!(out->items = items))
        return mt_out_of_memory(err);
    json_object_iter member;
    json_object_object_foreachC (extfs, member) {
        mt_bytes text = mt_json_text(member.val);
        if (!text.data || memchr(text.data, '\0', text.size))
            return mt_fail(err, MT_EPARAM, "every value in extfs must be a string, as \"true\" is");
        mt_pair pair = items[out->count++] =
            (mt_pair){mt_arena_string(arena, member.key), mt_arena_text(arena, text)};
        MT_TRY(mt_arena_check(arena, err));
        if (text.size && (mt_extfs_is_secret(pair.key) ||
                          (strstr(pair.key, "endpoint") && strpbrk(pair.value, "@?"))))
            set(extfs, pair.key, "***", arena);
    }
    return MT_OK;
}

/* Milvus ignores other keys. Their values are hidden, as one may be a misplaced secret. */
static mt_code take_members(json_object *root, mt_origin origin, mt_arena *arena, parsed_spec *out,
                            mt_err *err)
{
    if (!json_object_is_type(root, json_type_object))
        return mt_fail(err, MT_EPARAM, "external_spec is not a JSON object");
    bool verbatim = true;
    json_object_iter member;
    json_object_object_foreachC (root, member) {
        bool known = mt_names_contain((mt_names){known_keys, MT_COUNT(known_keys)}, member.key);
        for (size_t i = 0; !known && i < MT_COUNT(known_keys); i++)
            if (mt_strcasecmp(member.key, known_keys[i]) == 0)
                return mt_fail(err, MT_EPARAM, "external_spec's key %s must be in lower case",
                               known_keys[i]);
        verbatim &= known && strcmp(member.key, "extfs") != 0;
        if (!known)
            set(root, member.key, "***", arena);
    }
    json_object *extfs = json_object_object_get(root, "extfs");
    if (extfs)
        MT_TRY(take_extfs(extfs, arena, &out->extfs, err));
    json_object *format = json_object_object_get(root, "format"),
                *id = json_object_object_get(root, "snapshot_id");
    MT_TRY(choose_format(format, origin, &out->format, err));
    out->names_format = format;
    /* Milvus echoes it as a string, which clients in JavaScript read without loss. */
    if (id && out->format != &mt_milvus_table_format) {
        MT_TRY(take_snapshot_id(id, arena, out, err));
        if (out->format == &mt_parquet_format || out->format == &mt_vortex_format)
            return mt_fail(err, MT_EPARAM,
                           "external_spec has a snapshot_id, but the format %s has no snapshots",
                           out->format->name);
        verbatim &= json_object_is_type(id, json_type_string);
        set(root, "snapshot_id", mt_arena_format(arena, "%" PRId64, *out->snapshot_id), arena);
    }
    const char *text = verbatim ? origin.spec : mt_json_print(root);
    out->shown = mt_arena_string(arena, text);
    return text ? mt_arena_check(arena, err) : mt_out_of_memory(err);
}

static mt_code parse(mt_origin origin, mt_arena *arena, parsed_spec *out, mt_err *err)
{
    if (origin.author == MT_FROM_OPERATOR && mt_is_blank(origin.source))
        return mt_fail(err, MT_EPARAM, "the source's path is empty");
    if (mt_is_blank(origin.source) || mt_is_blank(origin.spec))
        return mt_fail(err, MT_EPARAM,
                       "external_source and external_spec must both be set: mtable serves only "
                       "external collections");
    if (strlen(origin.spec) > MAX_SPEC_SIZE)
        return mt_fail(err, MT_ETOOLARGE, "external_spec is longer than 1 MiB");
    json_object *root;
    MT_TRY(mt_json_parse_argument(mt_text(origin.spec), "external_spec", &root, err));
    *out = (parsed_spec){0};
    mt_code rc = take_members(root, origin, arena, out, err);
    json_object_put(root);
    return rc;
}

mt_code mt_origin_check(mt_origin origin, mt_arena *arena, const char **shown_source,
                        const char **shown_spec, mt_err *err)
{
    parsed_spec spec;
    mt_place place;
    MT_TRY(parse(origin, arena, &spec, err));
    MT_TRY(mt_place_parse(origin.source, spec.extfs, origin.author, arena, &place, err));
    *shown_source = mt_path_after_scheme(origin.source) ? origin.source : place.address;
    *shown_spec = spec.shown;
    return MT_OK;
}

/* A table's files are known by their addresses, and by what follows its own in those. */
static mt_code normalise(mt_source_request *request, mt_arena *arena, mt_err *err)
{
    if (strstr(request->address, "/.."))
        return request->store->ops->resolve(request->store, request->address, arena,
                                            &request->address, err);
    request->address = mt_path_join(arena, request->address, "");
    return mt_arena_check(arena, err);
}

mt_code mt_origin_open(mt_origin origin, mt_access *access, mt_pool *processors, mt_arena *arena,
                       mt_source_request *out, mt_err *err)
{
    parsed_spec spec;
    *out = (mt_source_request){0};
    MT_TRY(parse(origin, arena, &spec, err));
    MT_TRY(mt_access_open_source(access, origin.source, spec.extfs, origin.author, arena,
                                 &out->address, &out->store, err));
    if (mt_format_is_of_tables(spec.format) && normalise(out, arena, err)) {
        mt_store_close(out->store);
        out->store = NULL;
        return mt_failure_code(err);
    }
    out->format = spec.format;
    out->snapshot_id = spec.snapshot_id;
    out->pool = mt_store_pool(out->store, processors);
    return MT_OK;
}

mt_code mt_origin_format(mt_origin origin, const mt_format **out, mt_err *err)
{
    mt_arena scratch = {0};
    parsed_spec spec = {0};
    mt_code rc = parse(origin, &scratch, &spec, err);
    *out = spec.format;
    mt_arena_release(&scratch);
    return rc;
}

mt_code mt_origin_of_operator(const char *source, const char *spec, mt_access *access,
                              mt_arena *arena, mt_origin *out, mt_err *err)
{
    *out = (mt_origin){source, spec ? spec : MT_MIRROR_SPEC, MT_FROM_OPERATOR};
    parsed_spec parsed;
    mt_source_request request;
    MT_TRY(parse(*out, arena, &parsed, err));
    if (parsed.names_format)
        return MT_OK;
    MT_TRY(mt_origin_open(*out, access, NULL, arena, &request, err));
    const mt_format *format = request.format;
    mt_code rc =
        normalise(&request, arena, err) ? MT_OK : mt_format_by_content(&request, &format, err);
    mt_store_close(request.store);
    MT_TRY(rc);
    return mt_origin_of_format(source, spec, format->name, arena, out, err);
}

mt_code mt_origin_of_format(const char *source, const char *spec, const char *format,
                            mt_arena *arena, mt_origin *out, mt_err *err)
{
    *out = (mt_origin){source, spec ? spec : MT_MIRROR_SPEC, MT_FROM_OPERATOR};
    MT_TRY(parse(*out, arena, &(parsed_spec){0}, err));
    json_object *root;
    MT_TRY(mt_json_parse(mt_text(out->spec), &root, err));
    set(root, "format", format, arena);
    const char *text = mt_json_print(root);
    out->spec = mt_arena_string(arena, text);
    json_object_put(root);
    return text ? mt_arena_check(arena, err) : mt_out_of_memory(err);
}
