/* How hard a search of the approximate index looks. One index stands in for all of Milvus's types,
 * so their parameters are turned into as much work as gives at least their recall. */
#pragma once

#include "base/pairs.h"

/* {0} is an exact search. */
typedef struct {
    bool approximate;
    size_t nlist;             /* Of an index that was declared as an inverted file; else 0. */
    bool graph;               /* It was declared as one. */
    size_t nprobe, ef, level; /* The search's; 0 if not given. */
} mt_effort;

/* From an index's parameters. */
mt_code mt_effort_of_index(mt_pairs params, mt_arena *arena, mt_effort *out, mt_err *err);

typedef struct {
    double share;  /* Of the rows to look at; from 1 on, the search is exact. */
    float caution; /* See mt_ivf. */
} mt_reach;

/* `measured` is the share that ten hits need by default. */
mt_reach mt_effort_reach(const mt_effort *effort, size_t limit, double measured, size_t list_count);
