/* The costs that searches report. Sums run in double precision and in one fixed order, so a pair
 * of vectors has the same cost, to the bit, in every call and on every processor. */
#pragma once

#include "index/metric.h"

double mt_exact_norm(const float *vector, size_t dim);

/* For L2, IP and COSINE. The cosine with a zero vector is 0. */
float mt_dense_cost(mt_metric metric, const float *query, double query_norm, const float *row,
                    size_t dim);

/* For BM25, or with NULL for IP. NaN, which never matches, if the two share no index. */
float mt_sparse_cost(const mt_bm25 *bm25, mt_bytes query, mt_bytes row);

/* For MHJACCARD, whose score is the share of the hashes that are equal. */
float mt_signature_cost(const uint8_t *query, mt_bytes row, size_t hash_size);
