#include "index/distance.h"

#include <math.h>
#include <string.h>

#include "base/vectorised.h"
#include "model/sparse.h"

enum { LANES = 16 };

static inline double term(bool difference, float a, float b)
{
    return difference ? ((double)a - b) * ((double)a - b) : (double)a * b;
}

static inline __attribute__((always_inline)) double sum_terms(bool difference, const float *a,
                                                              const float *b, size_t dim)
{
    double sums[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= dim; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += term(difference, a[i + lane], b[i + lane]);
    for (; i < dim; i++)
        total += term(difference, a[i], b[i]);
    for (size_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

VECTORISED double mt_exact_norm(const float *vector, size_t dim)
{
    return sqrt(sum_terms(false, vector, vector, dim));
}

VECTORISED float mt_dense_cost(mt_metric metric, const float *query, double query_norm,
                               const float *row, size_t dim)
{
    if (metric == MT_L2)
        return (float)sum_terms(true, query, row, dim);
    double product = sum_terms(false, query, row, dim);
    if (metric == MT_COSINE && product != 0)
        product /= query_norm * mt_exact_norm(row, dim);
    return mt_metric_flip(metric, (float)product);
}

float mt_sparse_cost(mt_bytes query, mt_bytes row)
{
    double product = 0;
    bool shared = false;
    for (size_t q = 0, r = 0; q < mt_sparse_count(query) && r < mt_sparse_count(row);) {
        mt_sparse_entry a = mt_sparse_at(query, q), b = mt_sparse_at(row, r);
        if (a.index == b.index) {
            product += (double)a.value * b.value;
            shared = true;
        }
        q += a.index <= b.index;
        r += b.index <= a.index;
    }
    return shared ? mt_metric_flip(MT_IP, (float)product) : NAN;
}
