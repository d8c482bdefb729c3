/* Metrics. Inside mtable every score is a cost, so that smaller is always better. */
#pragma once

#include "base/error.h"

typedef enum { MT_L2, MT_IP, MT_COSINE, MT_HAMMING, MT_JACCARD } mt_metric;

/* Takes a name in either case. A blank one gives the usual metric for the field's type. */
mt_code mt_metric_for_field(const char *name, const mt_field *field, mt_metric *out, mt_err *err);
const char *mt_metric_name(mt_metric metric);

static inline bool mt_metric_descends(mt_metric metric)
{
    return metric == MT_IP || metric == MT_COSINE;
}

/* Turns a score into a cost, and a cost back into a score. */
static inline float mt_metric_flip(mt_metric metric, float value)
{
    return mt_metric_descends(metric) ? 0.0F - value : value;
}
