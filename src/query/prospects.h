/* Rows that may be among a query's best, as far as sketches and indexes tell. Their costs are then
 * taken from the vectors themselves. */
#pragma once

#include "query/places.h"
#include "query/probe.h"

/* One attempt to find them for each of a probe's queries. */
typedef struct {
    const mt_probe *probe;
    size_t breadth;       /* The best rows to allow for, whatever their keys. */
    mt_pinned **sketches; /* Of each segment, or NULL. */
    /* The rows that are yet to be dealt with. Each way of searching takes out those that it can. */
    const uint64_t **rows;
    mt_arena arena;
    mt_buffer prospects;
    /* For each query: of the rows that were taken out, none is missing whose cost is at most this.
     */
    float *bounds;
} mt_hunt;

/* Adds each prospect to its query's collector. */
mt_code mt_hunt_score(mt_hunt *hunt, mt_collector *best, mt_err *err);
