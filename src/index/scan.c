/* Dense vectors are multiplied as floats first. What that does not rule out gets its exact cost, so
 * the answer is that of a double-precision scan. */

#include "index/scan.h"

#include <math.h>

#include "base/bitset.h"
#include "base/memory.h"
#include "base/vectorised.h"
#include "index/bounds.h"
#include "index/distance.h"
#include "model/type.h"

typedef struct {
    const mt_queries *queries;
    size_t first_query, query_count; /* The block of them that is being scanned for. */
    const mt_column *vectors;
    const mt_scan_sink *sink;

    /* Rows are gathered, so that hidden ones cost nothing. */
    size_t gathered;
    size_t numbers[MT_PANEL_ROWS];
    const float *rows[MT_PANEL_ROWS + MT_TILE_ROWS];
    float *widened; /* Holds them, for the narrower types. */
    float dots[MT_QUERY_BLOCK * MT_PANEL_ROWS];
} scan;

static bool offer_exact(const scan *s, size_t query, size_t row, const float *vector)
{
    const mt_queries *queries = s->queries;
    size_t dim = queries->field->dim;
    float cost = mt_dense_cost(queries->metric, queries->floats + query * dim,
                               queries->norms[query], vector, dim);
    return !(cost <= s->sink->worst[query]) || s->sink->offer(s->sink->context, query, row, cost);
}

VECTORISED static bool sift_gathered(scan *s)
{
    const mt_queries *queries = s->queries;
    size_t dim = queries->field->dim, count = s->gathered;
    size_t tiled = (count + MT_TILE_ROWS - 1) / MT_TILE_ROWS * MT_TILE_ROWS;
    for (size_t i = count; i < tiled + MT_TILE_ROWS; i++)
        s->rows[i] = s->rows[0];
    queries->kernels->dots(s->rows, tiled, queries->floats + s->first_query * dim, s->query_count,
                           dim, s->dots);
    float norms[MT_PANEL_ROWS] = {0};
    for (size_t i = 0; i < count; i++)
        norms[i] = mt_usable_norm(sqrtf(queries->kernels->squared_norm(s->rows[i], dim)));
    mt_row_terms terms;
    mt_row_terms_set(queries, norms, &terms);

    s->gathered = 0;
    for (size_t q = 0; q < s->query_count; q++) {
        uint64_t left = mt_sift(queries, s->first_query + q, s->sink->worst[s->first_query + q],
                                &terms, s->dots + q * MT_PANEL_ROWS) &
                        UINT64_MAX >> (64 - count);
        MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
            if (!offer_exact(s, s->first_query + q, s->numbers[i], s->rows[i]))
                return false;
    }
    return true;
}

static const float *as_floats(const scan *s, size_t row, size_t slot)
{
    const mt_field *field = s->queries->field;
    const uint8_t *stored = mt_column_bytes(s->vectors, row).data;
    if (!s->widened)
        return (const float *)stored;
    mt_vector_widen(field->type, stored, field->dim, s->widened + slot * field->dim);
    return s->widened + slot * field->dim;
}

static bool gather(scan *s, size_t first, uint64_t selected)
{
    for (; selected; selected &= selected - 1) {
        size_t row = first + (size_t)__builtin_ctzll(selected), i = s->gathered++;
        s->numbers[i] = row;
        s->rows[i] = as_floats(s, row, i);
        if (s->gathered == MT_PANEL_ROWS && !sift_gathered(s))
            return false;
    }
    return true;
}

/* The selected rows among the 64 from `first`, less those whose vector is null. */
static uint64_t searchable(const mt_column *vectors, const uint64_t *selected, size_t first)
{
    uint64_t valid = UINT64_MAX;
    if (vectors->valid)
        memcpy(&valid, vectors->valid + first / 8, MT_MIN(8, (vectors->rows - first + 7) / 8));
    return selected[first / 64] & valid;
}

static bool scan_dense(scan *s, const uint64_t *selected)
{
    const mt_queries *queries = s->queries;
    size_t block = mt_query_block(queries->field->dim * sizeof(float));

    for (; s->first_query < queries->count; s->first_query += block) {
        s->query_count = MT_MIN(block, queries->count - s->first_query);
        for (size_t first = 0; first < s->vectors->rows; first += MT_PANEL_ROWS)
            if (!gather(s, first, searchable(s->vectors, selected, first)))
                return false;

        if (s->gathered && !sift_gathered(s))
            return false;
    }
    return true;
}

static bool scan_binary_panel(const mt_queries *queries, size_t q, const mt_column *vectors,
                              size_t first, uint64_t rows, const mt_scan_sink *sink)
{
    int32_t differing[MT_PANEL_ROWS], either[MT_PANEL_ROWS];
    const uint8_t *panel = mt_column_bytes(vectors, first).data, *query = queries->vectors[q].data;
    bool jaccard = queries->metric == MT_JACCARD;
    queries->kernels->count_bits(panel, rows, query, vectors->width, false, differing);
    if (jaccard)
        queries->kernels->count_bits(panel, rows, query, vectors->width, true, either);
    for (; rows; rows &= rows - 1) {
        size_t i = (size_t)__builtin_ctzll(rows);
        float cost =
            jaccard && either[i] ? (float)differing[i] / (float)either[i] : (float)differing[i];
        if (cost <= sink->worst[q] && !sink->offer(sink->context, q, first + i, cost))
            return false;
    }
    return true;
}

static bool scan_signatures(const mt_queries *queries, size_t q, const mt_column *vectors,
                            size_t first, uint64_t rows, const mt_scan_sink *sink)
{
    for (; rows; rows &= rows - 1) {
        size_t row = first + (size_t)__builtin_ctzll(rows);
        float cost = mt_signature_cost(queries->vectors[q].data, mt_column_bytes(vectors, row),
                                       queries->hash_size);
        if (cost <= sink->worst[q] && !sink->offer(sink->context, q, row, cost))
            return false;
    }
    return true;
}

static bool scan_binary(const mt_queries *queries, const mt_column *vectors,
                        const uint64_t *selected, const mt_scan_sink *sink)
{
    for (size_t first = 0; first < vectors->rows; first += MT_PANEL_ROWS) {
        uint64_t rows = searchable(vectors, selected, first);
        for (size_t q = 0; rows && q < queries->count; q++)
            if (!(queries->metric == MT_MHJACCARD ? scan_signatures : scan_binary_panel)(
                    queries, q, vectors, first, rows, sink))
                return false;
    }
    return true;
}

/* A null vector is empty, and so shares no index with any query. */
static bool scan_sparse(const mt_queries *queries, const mt_column *vectors,
                        const uint64_t *selected, const mt_scan_sink *sink)
{
    MT_EACH_BIT (row, selected, vectors->rows) {
        for (size_t q = 0; q < queries->count; q++) {
            float cost = mt_sparse_cost(queries->metric == MT_BM25 ? &queries->bm25 : NULL,
                                        queries->vectors[q], mt_column_bytes(vectors, row));
            if (cost <= sink->worst[q] && !sink->offer(sink->context, q, row, cost))
                return false;
        }
    }
    return true;
}

mt_code mt_scan(const mt_queries *queries, const mt_column *vectors, const uint64_t *selected,
                const mt_scan_sink *sink, mt_err *err)
{
    const mt_field *field = queries->field;
    if (!queries->floats)
        return (field->type == MT_SPARSE_VECTOR ? scan_sparse : scan_binary)(queries, vectors,
                                                                             selected, sink)
                   ? MT_OK
                   : mt_out_of_memory(err);
    scan s = {queries, .vectors = vectors, .sink = sink};

    if (field->type != MT_FLOAT_VECTOR &&
        !(s.widened = mt_alloc_aligned(MT_PANEL_ROWS * field->dim * sizeof(float))))
        return mt_out_of_memory(err);
    bool complete = scan_dense(&s, selected);
    free(s.widened);
    return complete ? MT_OK : mt_out_of_memory(err);
}
