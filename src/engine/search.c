/* From a search request to checked queries, and from hits to distances. */
#include "query/search.h"

#include <inttypes.h>
#include <math.h>

#include "engine/leases.h"
#include "engine/read.h"
#include "model/column.h"
#include "model/schema.h"
#include "query/rows.h"

enum { MAX_HITS = 1 << 24, MAX_DECIMALS = 6 };

static mt_code check_sizes(const mt_read *read, const mt_search_request *request, mt_err *err)
{
    if (request->limit < 1 || request->limit > MT_MAX_TOP_K ||
        request->offset > MT_MAX_TOP_K - request->limit)
        return mt_fail(err, MT_EPARAM,
                       "the limit (topk), with the offset, must be in range [1, %d]", MT_MAX_TOP_K);
    if (request->count < 1 || request->count > MT_MAX_QUERIES)
        return mt_fail(err, MT_EPARAM,
                       "the number of query vectors (nq) must be in range [1, %d], not %zu",
                       MT_MAX_QUERIES, request->count);
    if (request->count * request->limit > MAX_HITS)
        return mt_fail(err, MT_ETOOLARGE, "one search may ask for at most %d hits in all",
                       MAX_HITS);
    if (request->rounded && (request->decimals < 0 || request->decimals > MAX_DECIMALS))
        return mt_fail(err, MT_EPARAM, "round_decimal must be -1 or from 0 to %d", MAX_DECIMALS);
    if (request->paging && (!read->iterating || request->count > 1 || request->offset))
        return mt_fail(err, MT_EPARAM, "a search iterator takes one query and no offset");
    return MT_OK;
}

mt_code mt_schema_vector_field(const mt_schema *schema, const char *name, const mt_field **out,
                               mt_err *err)
{
    *out = NULL;
    for (const mt_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        if (mt_is_blank(name) ? !mt_type_is_vector(field->type) : strcmp(field->name, name) != 0)
            continue;
        if (*out)
            return mt_fail(err, MT_EPARAM,
                           "there are several vector fields, such as %s and %s; name one "
                           "(anns_field, --field)",
                           (*out)->name, field->name);
        *out = field;
    }
    if (!*out)
        return mt_is_blank(name) ? mt_fail(err, MT_EPARAM, "the collection has no vector field")
                                 : mt_fail(err, MT_EPARAM, "field %.255s not exist", name);
    if (!mt_type_is_vector((*out)->type))
        return mt_fail(err, MT_EPARAM, "field %s is a %s, not a vector", name,
                       mt_type_name((*out)->type));
    return MT_OK;
}

/* A mirror's index only describes the source's, so a search may choose another metric. */
static mt_code choose_metric(const mt_collection_info *collection, const mt_field *field,
                             const char *asked, mt_metric *out, mt_err *err)
{
    const mt_index_info *index = mt_index_on_field(collection, field->name);
    const char *indexed = index ? mt_pairs_get(index->params, "metric_type") : NULL;
    MT_TRY(mt_metric_for_field(mt_is_blank(asked) ? indexed : asked, field, out, err));
    if (indexed && !collection->mirror && strcmp(indexed, mt_metric_name(*out)) != 0)
        return mt_fail(err, MT_EPARAM, "metric type not match: the index on %s uses %s, not %s",
                       field->name, indexed, mt_metric_name(*out));
    return MT_OK;
}

static mt_code choose_bounds(const mt_search_request *request, mt_metric metric,
                             mt_search_bounds *out, mt_err *err)
{
    *out = (mt_search_bounds){request->offset, request->limit, -INFINITY, INFINITY};
    if (request->range_filter && !request->radius)
        return mt_fail(err, MT_EPARAM, "range_filter needs a radius");
    if (request->radius)
        out->max_cost = nextafterf(mt_metric_flip(metric, (float)*request->radius), -INFINITY);
    if (request->range_filter)
        out->min_cost = mt_metric_flip(metric, (float)*request->range_filter);
    if (!(out->min_cost <= out->max_cost))
        return mt_fail(err, MT_EPARAM, "with %s, range_filter must be %s than radius",
                       mt_metric_name(metric), mt_metric_flip(metric, 1) > 0 ? "less" : "greater");
    return MT_OK;
}

/* `looked_up` holds the vectors of a search by keys. */
static mt_code prepare_queries(const mt_reading *reading, const mt_search_request *request,
                               mt_arena *scratch, mt_column *looked_up, mt_queries *out,
                               mt_err *err)
{
    mt_version *version = reading->selection.version;
    const mt_field *field;
    mt_metric metric;
    MT_TRY(mt_schema_vector_field(&version->schema, request->field, &field, err));
    MT_TRY(choose_metric(&reading->handle.record->info, field, request->metric, &metric, err));
    if (!request->keys)
        return mt_queries_prepare(field, metric, request->vector_type, request->vectors,
                                  request->count, scratch, out, err);

    mt_bytes *vectors = MT_NEW(scratch, mt_bytes, request->count);
    if (!vectors || !mt_column_init(looked_up, field))
        return mt_out_of_memory(err);
    MT_TRY(mt_rows_look_up(version, field, request->keys, request->count, looked_up, err));
    for (size_t i = 0; i < request->count; i++)
        vectors[i] = mt_column_bytes(looked_up, i);
    return mt_queries_prepare(field, metric, field->type, vectors, request->count, scratch, out,
                              err);
}

static mt_code find_hits(const mt_reading *reading, const mt_search_request *request,
                         const mt_queries *queries, mt_err *err)
{
    mt_result *result = reading->result;
    mt_search_bounds bounds;
    MT_TRY(choose_bounds(request, queries->metric, &bounds, err));
    size_t *counts = MT_NEW(&result->arena, size_t, queries->count);
    if (!counts)
        return mt_out_of_memory(err);
    MT_TRY(mt_search_exact(&reading->selection, queries, bounds, &result->hits, counts, err));

    size_t rows = result->hits.size / sizeof(mt_hit);
    float *distances = MT_NEW(&result->arena, float, rows);
    double scale = pow(10, request->decimals);
    for (size_t i = 0; distances && i < rows; i++) {
        distances[i] = mt_metric_flip(queries->metric, ((const mt_hit *)result->hits.data)[i].cost);
        if (request->rounded)
            distances[i] = (float)(round(distances[i] * scale) / scale);
    }
    result->info.query_count = queries->count;
    result->info.hit_counts = counts;
    result->info.distances = distances;
    result->info.last_bound = distances && rows ? distances[rows - 1] : request->last_bound;
    return mt_arena_check(&result->arena, err);
}

static mt_code find_page(mt_engine *engine, mt_reading *reading, const mt_search_request *request,
                         const mt_queries *queries, mt_err *err)
{
    mt_result *result = reading->result;
    mt_pager *pager;
    mt_code rc = mt_pager_take(engine, result->version, request, &pager, err);
    if (!rc) {
        reading->selection.excluded = (const uint64_t *const *)pager->given;
        result->info.token = mt_arena_string(&result->arena, pager->token);
        result->info.cursor = mt_arena_format(&result->arena, "%" PRIu64, pager->pages + 1);
        rc = find_hits(reading, request, queries, err);
    }
    if (pager)
        mt_pager_return(engine, result->version, pager, rc ? NULL : &result->hits,
                        result->info.last_bound);
    return rc;
}

mt_code mt_search(mt_engine *engine, const mt_read *read, const mt_search_request *request,
                  mt_result **out, mt_err *err)
{
    mt_reading reading;
    mt_arena scratch = {0};
    mt_column looked_up = {0};
    mt_queries queries;
    mt_code rc;
    if (!(rc = mt_reading_begin(engine, read, false, &reading, err)) &&
        !(rc = check_sizes(read, request, err)) &&
        !(rc = prepare_queries(&reading, request, &scratch, &looked_up, &queries, err)))
        rc = request->paging ? find_page(engine, &reading, request, &queries, err)
                             : find_hits(&reading, request, &queries, err);
    mt_column_free(&looked_up);
    mt_arena_release(&scratch);
    return mt_reading_end(engine, &reading, rc, out);
}
