#include "function/provider.h"

#include <math.h>

#include "base/json.h"
#include "base/pairs.h"
#include "base/text.h"
#include "store/url.h"

enum {
    OPENAI_BATCH = 128,
    TEI_BATCH = 32,
    LARGEST_BATCH = 2048,
    USUAL_CONCURRENCY = 4,
    MOST_CONCURRENCY = 64
};

#define SHARED_PARAMETERS                                                                        \
    "provider endpoint url api_key credential model_name dim max_client_batch_size concurrency " \
    "ingestion_prompt search_prompt "

/* The route is added unless the URL ends with it. */
static mt_code read_url(mt_pairs params, mt_arena *arena, mt_provider *out, mt_err *err)
{
    const char *given = mt_pairs_get(params, "endpoint"),
               *route = out->tei ? "embed" : "embeddings";
    given = mt_is_blank(given) ? mt_pairs_get(params, "url") : given;
    if (mt_is_blank(given) && out->tei)
        return mt_fail(err, MT_EPARAM, "the provider TEI needs an endpoint");
    mt_url url;
    MT_TRY(mt_url_parse_endpoint(mt_is_blank(given) ? "https://api.openai.com" : given,
                                 "the endpoint", true, arena, &url, err));
    if (*url.path && !mt_is_made_of(url.path, "/-._~:@"))
        return mt_fail(err, MT_EPARAM,
                       "the endpoint's path may have only letters, digits and /-._~:@");
    const char *path = *url.path || out->tei ? url.path : "v1", *slash = strrchr(path, '/');
    bool whole = strcmp(slash ? slash + 1 : path, route) == 0;
    out->url = mt_arena_format(arena, "%s://%s/%s%s%s", url.scheme, url.host, path,
                               whole || !*path ? "" : "/", whole ? "" : route);
    return mt_arena_check(arena, err);
}

static void add_option(const char *key, const char *value, mt_buffer *out)
{
    if (mt_is_blank(value))
        return;
    mt_buffer_format(out, "\"%s\":", key);
    mt_json_quote(mt_text(value), out);
    mt_buffer_add_byte(out, ',');
}

static mt_code write_options(mt_pairs params, const mt_provider *provider, mt_buffer *out,
                             mt_err *err)
{
    if (provider->tei) {
        bool truncates = false;
        int direction = 1;
        MT_TRY(mt_pairs_boolean(params, "truncate", &truncates, err));
        MT_TRY(mt_pairs_choice(params, "truncation_direction", "Left Right", &direction, err));
        mt_buffer_format(out, "\"truncate\":%s,", truncates ? "true" : "false");
        add_option("truncation_direction", direction ? NULL : "Left", out);
        return MT_OK;
    }
    if (mt_is_blank(mt_pairs_get(params, "model_name")))
        return mt_fail(err, MT_EPARAM, "the provider openai needs a model_name");
    add_option("model", mt_pairs_get(params, "model_name"), out);
    add_option("user", mt_pairs_get(params, "user"), out);
    add_option("encoding_format", "float", out);
    if (!mt_is_blank(mt_pairs_get(params, "dim")))
        mt_buffer_format(out, "\"dimensions\":%zu,", provider->dim);
    return MT_OK;
}

mt_code mt_provider_compile(mt_pairs params, const mt_field *output, mt_arena *arena,
                            mt_provider *out, mt_err *err)
{
    const char *name = mt_pairs_get(params, "provider");
    int kind = mt_word_place("openai tei", mt_text(name));
    if (mt_is_blank(name))
        return mt_fail(err, MT_EPARAM, "it needs a provider: openai or TEI");
    if (kind < 0)
        return mt_fail(err, MT_EPARAM,
                       "the provider %.100s is not supported; mtable has TEI, and openai for any "
                       "service that speaks its protocol",
                       name);
    int64_t dim = (int64_t)output->dim, batch = kind ? TEI_BATCH : OPENAI_BATCH,
            concurrency = USUAL_CONCURRENCY;
    MT_TRY(mt_pairs_check_known(
        params, kind ? SHARED_PARAMETERS "truncate truncation_direction" : SHARED_PARAMETERS "user",
        "TextEmbedding parameter", err));
    MT_TRY(mt_pairs_integer(params, "dim", 1, &dim, err));
    MT_TRY(mt_pairs_integer(params, "max_client_batch_size", 1, &batch, err));
    MT_TRY(mt_pairs_integer(params, "concurrency", 1, &concurrency, err));
    if ((size_t)dim != output->dim)
        return mt_fail(err, MT_EPARAM, "its dim differs from that of field %s, %zu", output->name,
                       output->dim);
    if (batch > LARGEST_BATCH || concurrency > MOST_CONCURRENCY)
        return mt_fail(err, MT_ETOOLARGE, "max_client_batch_size is at most %d, and concurrency %d",
                       LARGEST_BATCH, MOST_CONCURRENCY);
    *out = (mt_provider){kind,
                         .dim = output->dim,
                         (size_t)batch,
                         (size_t)concurrency,
                         .row_prompt = mt_pairs_get(params, "ingestion_prompt"),
                         mt_pairs_get(params, "search_prompt")};
    MT_TRY(read_url(params, arena, out, err));
    mt_buffer options = {0};
    mt_code rc = write_options(params, out, &options, err);
    if (!rc &&
        (options.failed || !(out->options = mt_arena_text(arena, mt_buffer_bytes(&options)))))
        rc = mt_out_of_memory(err);
    mt_buffer_free(&options);
    return rc;
}

void mt_provider_ask(const mt_provider *provider, const mt_bytes *texts, size_t count, bool queries,
                     mt_buffer *out)
{
    mt_bytes prompt = mt_text(queries ? provider->query_prompt : provider->row_prompt);
    mt_buffer whole = {0};
    mt_buffer_format(out, "{%s\"%s\":[", provider->options, provider->tei ? "inputs" : "input");
    for (size_t i = 0; i < count; i++) {
        whole.size = 0;
        mt_buffer_add(&whole, prompt.data, prompt.size);
        mt_buffer_add(&whole, texts[i].data, texts[i].size);
        mt_json_quote(mt_buffer_bytes(&whole), out);
        mt_buffer_format(out, i + 1 < count ? "," : "]}");
    }
    out->failed |= whole.failed;
    mt_buffer_free(&whole);
}

static mt_code read_vector(json_object *list, size_t dim, float *out, mt_err *err)
{
    if (!json_object_is_type(list, json_type_array))
        return mt_fail(err, MT_EIO, "an embedding is no list of numbers");
    if (json_object_array_length(list) != dim)
        return mt_fail(err, MT_EIO, "an embedding has %zu dimensions, but the field has %zu",
                       json_object_array_length(list), dim);
    for (size_t i = 0; i < dim; i++) {
        json_object *number = json_object_array_get_idx(list, i);
        if (!(json_object_is_type(number, json_type_double) ||
              json_object_is_type(number, json_type_int)) ||
            !isfinite(out[i] = (float)json_object_get_double(number)))
            return mt_fail(err, MT_EIO, "an embedding holds something other than a finite number");
    }
    return MT_OK;
}

static mt_code read_vectors(const mt_provider *provider, json_object *list, size_t count,
                            float *out, mt_err *err)
{
    if (!json_object_is_type(list, json_type_array))
        return mt_fail(err, MT_EIO, "the reply has no list of embeddings");
    if (json_object_array_length(list) != count)
        return mt_fail(err, MT_EIO, "the reply has %zu embeddings for %zu texts",
                       json_object_array_length(list), count);
    bool seen[LARGEST_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        json_object *item = json_object_array_get_idx(list, i);
        uint64_t place = i;
        if (!provider->tei && (!mt_json_uint64(mt_json_member(item, "index"), &place) ||
                               place >= count || seen[place]))
            return mt_fail(
                err, MT_EIO,
                "the reply's indexes do not name each text once, so their order is unknown");
        seen[place] = true;
        MT_TRY(read_vector(provider->tei ? item : mt_json_member(item, "embedding"), provider->dim,
                           out + place * provider->dim, err));
    }
    return MT_OK;
}

mt_code mt_provider_read(const mt_provider *provider, mt_bytes reply, size_t count, float *out,
                         mt_err *err)
{
    json_object *parsed;
    if (mt_json_parse(reply, &parsed, err))
        return err->code == MT_EMEMORY ? MT_EMEMORY
                                       : mt_fail(err, MT_EIO, "the reply is not valid JSON");
    mt_code rc = read_vectors(provider, provider->tei ? parsed : mt_json_member(parsed, "data"),
                              count, out, err);
    json_object_put(parsed);
    return rc;
}

void mt_provider_reason(mt_bytes reply, mt_buffer *out)
{
    static const char *const keys[] = {"error", "message", "detail"};
    json_object *parsed = NULL;
    if (!mt_json_parse(reply, &parsed, &(mt_err){0})) {
        json_object *inner = parsed;
        for (size_t i = 0; i < MT_COUNT(keys); i++)
            inner = mt_json_member(inner, keys[i]) ? mt_json_member(inner, keys[i]) : inner;
        reply = mt_text(json_object_get_string(inner));
    }
    reply = mt_text_trim(reply);
    mt_buffer_add(out, reply.data, reply.size);
    json_object_put(parsed);
}
