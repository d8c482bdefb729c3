#include "server/read_params.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

static mt_code check_known(mt_pairs params, mt_names own, const char *call, mt_err *err)
{
    /* The last ones say how a cluster should work, which changes no answer here. */
    static const char *const shared[] = {
        "offset",         "iterator",   "collection_id", "timezone",
        "ignore_growing", "cluster_id", "hints",         "reduce_stop_for_best"};
    for (size_t i = 0; i < params.count; i++) {
        const char *key = params.items[i].key;
        if (*params.items[i].value && !mt_names_contain(own, key) &&
            !mt_names_contain((mt_names){shared, MT_COUNT(shared)}, key))
            return mt_fail(err, MT_EPARAM, "the %s option %.100s is not supported", call, key);
    }
    return MT_OK;
}

/* Leaves *out alone if the option is absent. */
static mt_code integer(mt_pairs params, const char *key, int64_t lowest, int64_t *out, mt_err *err)
{
    const char *text = mt_pairs_get(params, key);
    if (!mt_is_blank(text) && (!mt_parse_int64(text, out) || *out < lowest))
        return mt_fail(err, MT_EPARAM, "%s [%.100s] is invalid: it must be an integer from %d up",
                       key, text, (int)lowest);
    return MT_OK;
}

static mt_code read_shared(mt_pairs params, mt_read *read, size_t *offset, mt_err *err)
{
    int64_t skipped = 0;
    read->iterating = mt_pairs_flag(params, "iterator");
    read->timezone = mt_pairs_get(params, "timezone");
    MT_TRY(integer(params, "offset", 0, &skipped, err));
    *offset = (size_t)skipped;
    return integer(params, "collection_id", 0, &read->collection_id, err);
}

mt_code mt_query_params(mt_pairs params, mt_read *read, size_t *offset, size_t *limit, mt_err *err)
{
    static const char *const own[] = {"limit", "query_iter_last_pk"};
    int64_t wanted = -1;
    MT_TRY(check_known(params, (mt_names){own, MT_COUNT(own)}, "query", err));
    MT_TRY(read_shared(params, read, offset, err));
    MT_TRY(integer(params, "limit", -1, &wanted, err));
    *limit = wanted < 0 ? MT_NO_LIMIT : (size_t)wanted;
    if (wanted < 0)
        *offset = 0; /* As in Milvus. */
    else if (wanted == 0 || *limit + *offset > MT_MAX_TOP_K)
        return mt_fail(
            err, MT_EPARAM,
            "invalid max query result window: the limit, with the offset, must be in range [1, %d]",
            MT_MAX_TOP_K);
    return MT_OK;
}

static mt_code real(json_object *tuning, const char *key, mt_arena *arena, const double **out,
                    mt_err *err)
{
    json_object *json = json_object_object_get(tuning, key);
    if (!json)
        return MT_OK;
    if (!json_object_is_type(json, json_type_double) && !json_object_is_type(json, json_type_int))
        return mt_fail(err, MT_EPARAM, "%s must be a number", key);
    double *value = MT_NEW(arena, double, 1);
    if (!(*out = value))
        return mt_out_of_memory(err);
    *value = json_object_get_double(json);
    return MT_OK;
}

/* The other keys, such as ef and nprobe, tune an approximate search; an exact one meets them all.
 */
static mt_code read_tuning(const char *text, mt_arena *arena, mt_search_request *request,
                           mt_err *err)
{
    json_object *tuning;
    MT_TRY(mt_json_parse_argument(mt_text(text), "the search's params", &tuning, err));
    mt_code rc = real(tuning, "radius", arena, &request->radius, err);
    if (!rc)
        rc = real(tuning, "range_filter", arena, &request->range_filter, err);
    json_object_put(tuning);
    return rc;
}

mt_code mt_search_params(mt_pairs params, mt_arena *arena, mt_read *read,
                         mt_search_request *request, mt_err *err)
{
    static const char *const own[] = {"topk",
                                      "anns_field",
                                      "metric_type",
                                      "round_decimal",
                                      "params",
                                      "search_iter_v2",
                                      "search_iter_batch_size",
                                      "search_iter_id",
                                      "search_iter_last_bound",
                                      "search_iter_cursor"};
    int64_t limit = -1, decimals = -1;
    MT_TRY(check_known(params, (mt_names){own, MT_COUNT(own)}, "search", err));
    MT_TRY(read_shared(params, read, &request->offset, err));
    MT_TRY(integer(params, "topk", 1, &limit, err));
    MT_TRY(integer(params, "search_iter_batch_size", 1, &limit, err));
    MT_TRY(integer(params, "round_decimal", -1, &decimals, err));
    if (limit < 0)
        return mt_fail(err, MT_EMISSING, "missing parameter: topk");
    const char *bound = mt_pairs_get(params, "search_iter_last_bound"),
               *tuning = mt_pairs_get(params, "params");
    request->limit = (size_t)limit;
    request->rounded = decimals >= 0;
    request->decimals = (int)MT_MIN(decimals, 100);
    request->field = mt_pairs_get(params, "anns_field");
    request->metric = mt_pairs_get(params, "metric_type");
    request->paging = read->iterating && mt_pairs_flag(params, "search_iter_v2");
    request->token = mt_pairs_get(params, "search_iter_id");
    request->cursor = mt_pairs_get(params, "search_iter_cursor");
    request->last_bound = bound ? strtof(bound, NULL) : 0;
    return mt_is_blank(tuning) ? MT_OK : read_tuning(tuning, arena, request, err);
}
