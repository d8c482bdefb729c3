/* What a search looks for, and where. */
#pragma once

#include "index/effort.h"
#include "index/queries.h"
#include "query/hits.h"
#include "query/selection.h"

typedef struct {
    mt_selection selection;
    mt_queries queries;
    float min_cost, max_cost; /* Both inclusive. */
    bool keeps_copies;        /* Of a key, and not only the best. */
    mt_effort effort;
    struct mt_bound_index *index; /* One to use in place of the version's, fast or not. */
} mt_probe;
