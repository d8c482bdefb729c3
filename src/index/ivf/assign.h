/* Finds the nearest centroid of each of many points. */
#pragma once

#include "index/bounds.h"
#include "index/ivf/quantiser.h"

/* The centroids as panels. */
typedef struct {
    size_t width, count;
    uint8_t *panels;
    float *squares, *scales; /* For whole panels. */
} mt_assigner;

/* A failure shows in the arena. */
mt_assigner mt_assigner_new(const mt_quantiser_shape *shape, mt_arena *arena);
void mt_assigner_set(const mt_assigner *assigner, mt_sketch centroids);

/* For at most MT_QUERY_BLOCK points. */
void mt_assign(const mt_assigner *assigner, mt_narrow points, size_t count, uint16_t *out);
