/* Milvus's rrf, weighted and decay rankers, which make one list of the hits of several searches. */
#pragma once

#include "index/metric.h"
#include "mtable/requests.h"
#include "query/hits.h"

typedef struct {
    const mt_field *field;
    enum { MT_DECAY_GAUSS, MT_DECAY_EXP, MT_DECAY_LINEAR } curve;
    double origin, scale, offset, decay;
} mt_decay;

typedef struct {
    enum { MT_FUSE_RRF, MT_FUSE_WEIGHTED, MT_FUSE_DECAY } kind;
    double k;
    const double *weights; /* For each search; NULL for ones. */
    bool normalised;
    mt_merge merge;
    mt_decay decay;
} mt_fusion;

/* Appends, for each query, every key that any of the searches found for it; best first. A key keeps
 * the row of the first search that found it. */
mt_code mt_fuse(const mt_version *version, const mt_fusion *fusion, const mt_hits *searches,
                const mt_metric *metrics, size_t count, mt_hits *out, mt_err *err);
