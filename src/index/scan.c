/* Dense vectors are scanned in two steps. A float dot product, less the most that rounding can
 * have added, gives a floor under each row's cost. Only a row whose floor is not above the worst
 * cost of interest gets its exact cost. So the answer is that of a double-precision scan, and one
 * kernel serves every metric. */
#include "index/scan.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/memory.h"
#include "index/distance.h"
#include "model/type.h"

/* As many queries as the second-level cache holds beside a panel of rows. */
enum { QUERY_BLOCK = 120, QUERY_BLOCK_BYTES = 384 << 10 };

/* Selected rows, gathered so that hidden ones cost nothing. */
typedef struct {
    size_t count;
    size_t numbers[MT_PANEL_ROWS];
    const float *rows[MT_PANEL_ROWS + MT_TILE_ROWS];
    /* The floor is base * (a factor of the query) - dot * weight + (a term of the query). */
    float base[MT_PANEL_ROWS], weight[MT_PANEL_ROWS];
} panel;

typedef struct {
    const mt_queries *queries;
    const mt_column *vectors;
    const float *norms;
    const uint64_t *selected;
    const mt_scan_sink *sink;
    float slack;    /* Bounds the rounding error, as a share of the product of two norms. */
    float *widened; /* A panel of floats, for the narrower types. */
} scan;

/* Outside this range products may overflow or vanish, and the bound would not hold. NaN makes
 * every floor NaN, which screens nothing out. */
static float usable_norm(double norm)
{
    return norm > 1e-15 && norm < 1e15 ? (float)norm : NAN;
}

static float row_norm(const mt_kernels *kernels, const float *row, size_t dim)
{
    return usable_norm(sqrtf(kernels->squared_norm(row, dim)));
}

void mt_scan_norms(const mt_column *vectors, float *out)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    size_t dim = vectors->width / sizeof(float);
    for (size_t row = 0; row < vectors->rows; row++)
        out[row] = row_norm(kernels, (const float *)vectors->data + row * dim, dim);
}

static size_t next_row(const scan *s, size_t from)
{
    size_t rows = s->vectors->rows, row = mt_bits_next(s->selected, rows, from);
    while (row < rows && mt_column_is_null(s->vectors, row))
        row = mt_bits_next(s->selected, rows, row + 1);
    return row;
}

/* Fills the panel from `row` on, and returns the row that follows it. */
static size_t gather(const scan *s, size_t row, panel *p)
{
    const mt_field *field = s->queries->field;
    mt_metric metric = s->queries->metric;
    for (p->count = 0; row < s->vectors->rows && p->count < MT_PANEL_ROWS;
         row = next_row(s, row + 1)) {
        size_t i = p->count++;
        const uint8_t *stored = mt_column_bytes(s->vectors, row).data;
        p->numbers[i] = row;
        p->rows[i] = s->widened ? s->widened + i * field->dim : (const float *)stored;
        if (s->widened)
            mt_vector_widen(field->type, stored, field->dim, s->widened + i * field->dim);
        float norm =
            s->norms ? s->norms[row] : row_norm(s->queries->kernels, p->rows[i], field->dim);
        p->base[i] = metric == MT_L2   ? (1 - 2 * s->slack) * norm * norm
                     : metric == MT_IP ? norm
                                       : 0;
        p->weight[i] = metric == MT_L2 ? 2 : metric == MT_IP ? 1 : 1 / norm;
    }
    /* The rest fill up the last tile, or are prefetched for the next panel. */
    for (size_t i = p->count, ahead = row;
         i < MT_MIN(p->count + 2 * MT_TILE_ROWS, MT_COUNT(p->rows)); i++) {
        bool more = !s->widened && ahead < s->vectors->rows;
        p->rows[i] = more ? (const float *)mt_column_bytes(s->vectors, ahead).data : p->rows[0];
        ahead = more ? next_row(s, ahead + 1) : ahead;
    }
    return row;
}

/* The worst cost of interest, in the terms of a panel's floors. */
static float floor_limit(const scan *s, size_t query, float norm)
{
    float worst = s->sink->worst[query];
    switch (s->queries->metric) {
    case MT_L2: return worst - (1 - 2 * s->slack) * norm * norm;
    case MT_COSINE: return (worst + s->slack) * norm;
    default: return worst;
    }
}

static bool rescore(const scan *s, const panel *p, size_t query, const float *dots)
{
    const mt_queries *queries = s->queries;
    size_t dim = queries->field->dim;
    float norm = usable_norm(queries->norms[query]), limit = floor_limit(s, query, norm);
    float factor = queries->metric == MT_IP ? -s->slack * norm : 1;
    size_t screened_out = 0;
    for (size_t i = 0; i < p->count; i++)
        screened_out += p->base[i] * factor - dots[i] * p->weight[i] > limit;
    for (size_t i = 0; screened_out < p->count && i < p->count; i++) {
        if (p->base[i] * factor - dots[i] * p->weight[i] > limit)
            continue;
        float cost = mt_dense_cost(queries->metric, queries->floats + query * dim,
                                   queries->norms[query], p->rows[i], dim);
        if (cost <= s->sink->worst[query] &&
            !s->sink->offer(s->sink->context, query, p->numbers[i], cost))
            return false;
        limit = floor_limit(s, query, norm);
    }
    return true;
}

static bool scan_dense(const scan *s)
{
    const mt_queries *queries = s->queries;
    size_t dim = queries->field->dim;
    size_t block =
        MT_MIN((size_t)QUERY_BLOCK, (QUERY_BLOCK_BYTES / (6 * dim * sizeof(float)) + 1) * 6);
    float dots[QUERY_BLOCK * MT_PANEL_ROWS];
    panel p;
    for (size_t row = next_row(s, 0); row < s->vectors->rows;) {
        row = gather(s, row, &p);
        size_t tiled = (p.count + MT_TILE_ROWS - 1) / MT_TILE_ROWS * MT_TILE_ROWS;
        for (size_t first = 0; first < queries->count; first += block) {
            size_t count = MT_MIN(block, queries->count - first);
            queries->kernels->dots(p.rows, tiled, queries->floats + first * dim, count, dim, dots);
            for (size_t q = 0; q < count; q++)
                if (!rescore(s, &p, first + q, dots + q * MT_PANEL_ROWS))
                    return false;
        }
    }
    return true;
}

static bool scan_each_pair(const scan *s)
{
    const mt_queries *queries = s->queries;
    for (size_t row = next_row(s, 0); row < s->vectors->rows; row = next_row(s, row + 1)) {
        mt_bytes vector = mt_column_bytes(s->vectors, row);
        for (size_t q = 0; q < queries->count; q++) {
            float cost = queries->field->type == MT_SPARSE_VECTOR
                             ? mt_sparse_cost(queries->vectors[q], vector)
                             : mt_binary_cost(queries->metric, queries->vectors[q], vector);
            if (cost <= s->sink->worst[q] && !s->sink->offer(s->sink->context, q, row, cost))
                return false;
        }
    }
    return true;
}

mt_code mt_scan(const mt_queries *queries, const mt_column *vectors, const float *norms,
                const uint64_t *selected, const mt_scan_sink *sink, mt_err *err)
{
    const mt_field *field = queries->field;
    /* A sum in 8 parts is off by at most dim / 8 + 32 half-epsilons. That goes for the product and
     * for the norms; doubling once more covers the arithmetic on them. */
    scan s = {queries,  vectors, norms,
              selected, sink,    .slack = ((float)field->dim / 4 + 64) * FLT_EPSILON};
    if (queries->floats && field->type != MT_FLOAT_VECTOR &&
        !(s.widened = mt_alloc_aligned(MT_PANEL_ROWS * field->dim * sizeof(float))))
        return mt_out_of_memory(err);
    bool complete = queries->floats ? scan_dense(&s) : scan_each_pair(&s);
    free(s.widened);
    return complete ? MT_OK : mt_out_of_memory(err);
}
