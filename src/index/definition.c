#include "index/definition.h"

#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "index/metric.h"
#include "model/schema.h"

static const char *const *types_for(const mt_field *field)
{
    static const char *const dense[] = {"FLAT",       "IVF_FLAT", "IVF_SQ8", "IVF_PQ",
                                        "IVF_RABITQ", "SCANN",    "HNSW",    "HNSW_SQ",
                                        "HNSW_PQ",    "HNSW_PRQ", "DISKANN", NULL};
    static const char *const binary[] = {"BIN_FLAT", "BIN_IVF_FLAT", NULL};
    static const char *const sparse[] = {"SPARSE_INVERTED_INDEX", "SPARSE_WAND", NULL};
    static const char *const scalar[] = {"INVERTED", "BITMAP", "STL_SORT", "TRIE",
                                         "NGRAM",    "RTREE",  NULL};
    return field->type == MT_BINARY_VECTOR   ? binary
           : field->type == MT_SPARSE_VECTOR ? sparse
           : mt_type_is_vector(field->type)  ? dense
                                             : scalar;
}

/* Parameters come flat, or as JSON under "params". */
static const char *parameter(mt_pairs params, json_object *nested, const char *key)
{
    const char *value = mt_pairs_get(params, key);
    return mt_is_blank(value) ? json_object_get_string(json_object_object_get(nested, key)) : value;
}

static mt_code define(const mt_field *field, mt_pairs params, json_object *nested, mt_arena *arena,
                      mt_pairs *out, mt_err *err)
{
    const char *type = parameter(params, nested, "index_type");
    const char *const *known = types_for(field);
    bool automatic = mt_is_blank(type) || strcasecmp(type, "AUTOINDEX") == 0;
    while (!automatic && *known && strcasecmp(*known, type) != 0)
        known++;
    if (!automatic && !*known)
        return mt_fail(err, MT_EPARAM, "index type %.100s is not supported for the %s field %s",
                       type, mt_type_name(field->type), field->name);
    *out = mt_pairs_with(arena, params, "index_type", automatic ? "AUTOINDEX" : *known);
    if (mt_type_is_vector(field->type)) {
        mt_metric metric;
        MT_TRY(mt_metric_for_field(parameter(params, nested, "metric_type"), field, &metric, err));
        *out = mt_pairs_with(arena, *out, "metric_type", mt_metric_name(metric));
    }
    return mt_arena_check(arena, err);
}

mt_code mt_index_define(const mt_field *field, mt_pairs params, mt_arena *arena, mt_pairs *out,
                        mt_err *err)
{
    const char *text = mt_pairs_get(params, "params");
    json_object *nested = NULL;
    if (!mt_is_blank(text))
        MT_TRY(mt_json_parse_argument(mt_text(text), "the index's params", &nested, err));
    mt_code rc = define(field, params, nested, arena, out, err);
    json_object_put(nested);
    return rc;
}
