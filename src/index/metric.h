/* Metrics. Inside mtable every score is a cost, so that smaller is always better. */
#pragma once

#include "base/error.h"

typedef enum { MT_L2, MT_IP, MT_COSINE, MT_HAMMING, MT_JACCARD, MT_MHJACCARD, MT_BM25 } mt_metric;

typedef struct {
    double k1, b;
} mt_bm25_params;

/* They come from k1, b and the mean length of a row. */
typedef struct {
    double ceiling, damping, damping_for_length;
} mt_bm25;

/* What a term gives a row that has it so often, before its weight. */
static inline double mt_bm25_part(mt_bm25 bm25, double count, double length)
{
    return count * bm25.ceiling / (count + bm25.damping + bm25.damping_for_length * length);
}

/* Takes a name in either case. A blank one gives the usual metric for the field. */
mt_code mt_metric_for_field(const char *name, const mt_field *field, mt_metric *out, mt_err *err);
const char *mt_metric_name(mt_metric metric);

static inline bool mt_metric_descends(mt_metric metric)
{
    return metric == MT_IP || metric == MT_COSINE || metric == MT_MHJACCARD || metric == MT_BM25;
}

/* Turns a score into a cost, and a cost back into a score. */
static inline float mt_metric_flip(mt_metric metric, float value)
{
    return mt_metric_descends(metric) ? 0.0F - value : value;
}
