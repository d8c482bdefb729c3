/* Reads the parameters of Milvus's rerank functions. One that is unknown is an error. */
#pragma once

#include "engine/read.h"
#include "query/boost.h"
#include "query/fusion.h"

typedef struct {
    mt_boosts boosts;
    bool fuses;       /* It named a ranker other than boost. */
    mt_fusion fusion; /* RRF unless it did. */
} mt_rankers;

/* For the hits of so many searches. *out lies in the reading's scratch. */
mt_code mt_rankers_compile(mt_reading *reading, mt_ranking ranking, size_t searches,
                           mt_rankers *out, mt_err *err);
