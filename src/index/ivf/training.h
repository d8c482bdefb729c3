/* Learns a quantiser from two samples: a small one for the subspace, and a larger one for the
 * centroids. */
#pragma once

#include "base/pool.h"
#include "base/progress.h"
#include "index/ivf/quantiser.h"

/* Starts as {0}. */
typedef struct {
    uint8_t *bytes; /* The quantiser, from malloc, for the caller to take. */
    size_t wanted;  /* The size of the second sample. */
    mt_arena arena;
    size_t count;
    mt_narrow points;
    float *squared_norms;
} mt_training;

size_t mt_training_first_sample(size_t dim, size_t memory);

/* The sample, in random order, is overwritten. It uses about `memory` bytes from here on. Release
 * the arena and free the bytes even after a failure. */
mt_code mt_training_begin(mt_training *training, const mt_field *field, mt_metric metric,
                          uint64_t rows, size_t memory, float *sample, size_t count, mt_err *err);

/* Takes the second sample, a part at a time, and overwrites it. */
mt_code mt_training_add(mt_training *training, float *vectors, size_t count, mt_err *err);
mt_code mt_training_finish(mt_training *training, mt_pool *pool, mt_progress *progress,
                           mt_err *err);
