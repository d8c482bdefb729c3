/* Dense vectors are scanned through sieves. Each gives a ceiling on a row's dot product with the
 * query, and so a floor under its cost; a row whose floor is above the worst cost of interest is
 * out. The first sieve multiplies 8-bit codes, where there is a sketch. The second multiplies
 * floats, where there is none or it lets too much through. What is left gets its exact cost, so the
 * answer is that of a double-precision scan, and one kernel serves every metric. */
#include "index/scan.h"

#include <float.h>
#include <math.h>

#include "base/bitset.h"
#include "base/memory.h"
#include "base/vectorised.h"
#include "index/distance.h"
#include "model/type.h"

enum {
    /* As many queries as the second-level cache holds beside a panel of rows. */
    QUERY_BLOCK = 120,
    QUERY_BLOCK_BYTES = 384 << 10,
    /* Codes are multiplied for a whole panel, so with fewer rows selected floats cost less. */
    FEWEST_CODED_ROWS = MT_PANEL_ROWS / 5,
    /* An exact cost takes about as long as this many float products. */
    EXACT_COST = 8,
};

/* A row's floor is base * (a factor of the query) - dot * weight + (a term of the query). */
typedef struct {
    float base[MT_PANEL_ROWS], weight[MT_PANEL_ROWS];
} row_terms;

typedef struct {
    const mt_queries *queries;
    size_t first_query, query_count; /* The block of them that is being scanned for. */
    const mt_column *vectors;
    const mt_sketch *sketch;
    const mt_scan_sink *sink;
    float slack; /* Bounds the rounding error, as a share of the product of two norms. */

    /* Rows gathered for the float sieve, so that hidden ones cost nothing. */
    size_t gathered;
    size_t numbers[MT_PANEL_ROWS];
    const float *rows[MT_PANEL_ROWS + MT_TILE_ROWS];
    float *widened; /* Holds them and one more, for the narrower types. */

    union {
        float floats[QUERY_BLOCK * MT_PANEL_ROWS];
        int32_t codes[QUERY_BLOCK * MT_PANEL_ROWS];
    } dots;
} scan;

static inline void set_terms(const scan *s, const float *restrict norms, row_terms *restrict out)
{
    mt_metric metric = s->queries->metric;
    float linear = metric == MT_IP, square = metric == MT_L2 ? 1 - 2 * s->slack : 0;
    for (size_t i = 0; i < MT_PANEL_ROWS; i++) {
        out->base[i] = (square * norms[i] + linear) * norms[i];
        out->weight[i] = metric == MT_L2 ? 2 : 1;
    }
    for (size_t i = 0; metric == MT_COSINE && i < MT_PANEL_ROWS; i++)
        out->weight[i] = 1 / norms[i];
}

/* The rows of a panel whose floor is not above the query's worst cost. */
static inline uint64_t sift(const scan *s, const row_terms *terms, size_t query, const float *dots)
{
    mt_metric metric = s->queries->metric;
    float norm = mt_usable_norm(s->queries->norms[query]), worst = s->sink->worst[query];
    float factor = metric == MT_IP ? -s->slack * norm : 1;
    float limit = metric == MT_L2       ? worst - (1 - 2 * s->slack) * norm * norm
                  : metric == MT_COSINE ? (worst + s->slack) * norm
                                        : worst;
    int32_t out[MT_PANEL_ROWS], all_out = 1;
    for (size_t i = 0; i < MT_PANEL_ROWS; i++)
        all_out &= out[i] = terms->base[i] * factor - dots[i] * terms->weight[i] > limit;
    uint64_t left = 0;
    for (size_t i = 0; !all_out && i < MT_PANEL_ROWS; i++)
        left |= (uint64_t)!out[i] << i;
    return left;
}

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
                           dim, s->dots.floats);
    float norms[MT_PANEL_ROWS] = {0};
    for (size_t i = 0; i < count; i++)
        norms[i] = s->sketch->codes
                       ? s->sketch->norms[s->numbers[i]]
                       : mt_usable_norm(sqrtf(queries->kernels->squared_norm(s->rows[i], dim)));
    row_terms terms;
    set_terms(s, norms, &terms);
    s->gathered = 0;
    for (size_t q = 0; q < s->query_count; q++) {
        uint64_t left = sift(s, &terms, s->first_query + q, s->dots.floats + q * MT_PANEL_ROWS) &
                        UINT64_MAX >> (64 - count);
        MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
            if (!offer_exact(s, s->first_query + q, s->numbers[i], s->rows[i]))
                return false;
    }
    return true;
}

/* `slot` is the row of `widened` to use for it. */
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

/* With x = x' + e and q = q' + f, where x' and q' are what the codes say, the product of x and q is
 * at most that of x' and q', plus (|q| + |f|) |e| + |f| |x|. */
VECTORISED static bool sift_coded(scan *s, size_t first, uint64_t selected)
{
    const mt_queries *queries = s->queries;
    size_t dim = queries->field->dim, groups = mt_code_groups(dim), pairs_left = 0;
    mt_sketch panel = mt_sketch_slice(s->sketch, dim, first);
    queries->kernels->coded_dots(panel.codes,
                                 queries->codes + s->first_query * groups * MT_CODE_GROUP,
                                 s->query_count, groups, s->dots.codes);
    row_terms terms;
    set_terms(s, panel.norms, &terms);
    uint64_t left[QUERY_BLOCK], left_for_any = 0;
    for (size_t q = 0, query = s->first_query; q < s->query_count; q++, query++) {
        mt_coded_query coded = queries->coded[query];
        float reach = mt_usable_norm(queries->norms[query]) + coded.error,
              doubt = coded.error + 2 * s->slack * reach;
        float ceilings[MT_PANEL_ROWS];
        for (size_t i = 0; i < MT_PANEL_ROWS; i++)
            ceilings[i] = (float)(s->dots.codes[q * MT_PANEL_ROWS + i] - coded.offset) *
                              panel.scales[i] * coded.scale +
                          reach * panel.errors[i] + doubt * panel.norms[i];
        left_for_any |= left[q] = sift(s, &terms, query, ceilings) & selected;
        pairs_left += (size_t)__builtin_popcountll(left[q]);
    }
    if (pairs_left * EXACT_COST > s->query_count * MT_PANEL_ROWS)
        return gather(s, first, left_for_any);
    for (size_t q = 0; pairs_left && q < s->query_count; q++)
        MT_EACH_BIT (i, &left[q], MT_PANEL_ROWS)
            if (!offer_exact(s, s->first_query + q, first + i,
                             as_floats(s, first + i, MT_PANEL_ROWS)))
                return false;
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
    size_t block = MT_MIN((size_t)QUERY_BLOCK,
                          (QUERY_BLOCK_BYTES / (6 * queries->field->dim * sizeof(float)) + 1) * 6);
    for (; s->first_query < queries->count; s->first_query += block) {
        s->query_count = MT_MIN(block, queries->count - s->first_query);
        for (size_t first = 0; first < s->vectors->rows; first += MT_PANEL_ROWS) {
            uint64_t rows = searchable(s->vectors, selected, first);
            bool coded = s->sketch->codes && __builtin_popcountll(rows) >= FEWEST_CODED_ROWS;
            if (!(coded ? sift_coded(s, first, rows) : gather(s, first, rows)))
                return false;
        }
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

static bool scan_binary(const mt_queries *queries, const mt_column *vectors,
                        const uint64_t *selected, const mt_scan_sink *sink)
{
    for (size_t first = 0; first < vectors->rows; first += MT_PANEL_ROWS) {
        uint64_t rows = searchable(vectors, selected, first);
        for (size_t q = 0; rows && q < queries->count; q++)
            if (!scan_binary_panel(queries, q, vectors, first, rows, sink))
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
            float cost = mt_sparse_cost(queries->vectors[q], mt_column_bytes(vectors, row));
            if (cost <= sink->worst[q] && !sink->offer(sink->context, q, row, cost))
                return false;
        }
    }
    return true;
}

mt_code mt_scan(const mt_queries *queries, const mt_column *vectors, const mt_sketch *sketch,
                const uint64_t *selected, const mt_scan_sink *sink, mt_err *err)
{
    const mt_field *field = queries->field;
    if (!queries->floats)
        return (field->type == MT_SPARSE_VECTOR ? scan_sparse : scan_binary)(queries, vectors,
                                                                             selected, sink)
                   ? MT_OK
                   : mt_out_of_memory(err);
    /* A sum in 8 parts is off by at most dim / 8 + 32 half-epsilons. That goes for the product and
     * for the norms; doubling once more covers the arithmetic on them. */
    scan s = {queries, .vectors = vectors, .sketch = sketch, .sink = sink,
              .slack = ((float)field->dim / 4 + 64) * FLT_EPSILON};
    if (field->type != MT_FLOAT_VECTOR &&
        !(s.widened = mt_alloc_aligned((MT_PANEL_ROWS + 1) * field->dim * sizeof(float))))
        return mt_out_of_memory(err);
    bool complete = scan_dense(&s, selected);
    free(s.widened);
    return complete ? MT_OK : mt_out_of_memory(err);
}
