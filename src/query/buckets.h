/* Search aggregation: a grouped search, whose hits are then sorted into nested buckets. */
#pragma once

#include "model/zone.h"
#include "mtable/requests.h"
#include "query/groups.h"

typedef struct mt_bucket_level mt_bucket_level;

typedef struct {
    mt_bucket_level *levels;
    mt_terms terms;     /* Of all levels. */
    size_t limit, size; /* Of the search's groups. */
} mt_bucket_plan;

mt_code mt_bucket_plan_compile(const mt_bucketing *request, const mt_schema *schema,
                               mt_arena *arena, mt_bucket_plan *out, mt_err *err);

/* Takes hits that are best first, and gives a bucket for each query that holds its own. */
mt_code mt_buckets_fill(const mt_bucket_plan *plan, const mt_version *version, const mt_hits *hits,
                        const mt_zone *zone, mt_arena *arena, const mt_bucket **out, mt_err *err);
