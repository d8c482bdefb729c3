#include "index/definition.h"

#include <strings.h>

#include "base/pairs.h"
#include "base/text.h"
#include "index/effort.h"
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

mt_code mt_index_flatten(mt_pairs params, mt_arena *arena, mt_pairs *out, mt_err *err)
{
    const char *text = mt_pairs_get(params, "params");
    *out = params;
    if (mt_is_blank(text))
        return MT_OK;
    mt_pairs nested;
    MT_TRY(mt_pairs_from_json(text, "the index's params", arena, &nested, err));
    for (size_t i = 0; i < nested.count; i++)
        if (mt_is_blank(mt_pairs_get(params, nested.items[i].key)))
            *out = mt_pairs_with(arena, *out, nested.items[i].key, nested.items[i].value);
    return mt_arena_check(arena, err);
}

mt_code mt_index_define(const mt_field *field, mt_pairs params, mt_arena *arena, mt_pairs *out,
                        mt_err *err)
{
    mt_pairs flat;
    MT_TRY(mt_index_flatten(params, arena, &flat, err));
    const char *type = mt_pairs_get(flat, "index_type");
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
        MT_TRY(mt_effort_of_index(*out, arena, &(mt_effort){0}, err));
        MT_TRY(mt_metric_for_field(mt_pairs_get(flat, "metric_type"), field, &metric, err));
        *out = mt_pairs_with(arena, *out, "metric_type", mt_metric_name(metric));
    }
    return mt_arena_check(arena, err);
}
