/* A row in an inverted file: its list, and a few bits for each coordinate of r, its point less the
 * list's centroid c. With L the levels that the code stands for, r is estimated as m L, where m
 * makes products with it unbiased, as in RaBitQ (Gao and Long, 2024).
 *
 * For a query's point p, the row's cost is then about |p - c|^2 + term - factor * p.L. */
#pragma once

#include "index/ivf/assign.h"

/* Null vectors are in no list. Those that cannot be estimated, the strays, are in one after the
 * centroids'. A stray's cost is at least term - factor * 2 |what the query has outside the
 * subspace|. */
enum { MT_NO_LIST = UINT16_MAX };

typedef struct {
    float term, factor;
    uint32_t list;
    uint8_t code[];
} mt_record;

static inline size_t mt_record_size(const mt_quantiser_shape *shape)
{
    return sizeof(mt_record) + mt_quantiser_code_size(shape);
}

/* Writes a record for each of the sketch's first rows. Thread-safe. */
mt_code mt_encode(const mt_quantiser *quantiser, const mt_assigner *assigner, mt_sketch sketch,
                  size_t rows, uint8_t *records, mt_err *err);
