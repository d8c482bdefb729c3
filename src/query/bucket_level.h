/* One level of buckets, checked against the schema. */
#pragma once

#include "query/buckets.h"
#include "query/tally.h"

enum { MT_BY_COUNT = -1, MT_BY_KEY = -2 };

struct mt_bucket_level {
    const mt_bucketing *request;
    mt_terms terms, hit_order;
    mt_aggregate *metrics;
    int *order; /* For each of the request's, the place of a metric or one of the above. */
    struct mt_bucket_level *inner;
    /* For each of all hits, while buckets are filled. */
    mt_column keys, hit_keys, *values;
};
