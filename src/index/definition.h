/* What a user may ask for in CreateIndex. */
#pragma once

#include "base/arena.h"
#include "index/metric.h"

/* Parameters come flat, or as JSON under "params". Gives all of them flat. */
mt_code mt_index_flatten(mt_pairs params, mt_arena *arena, mt_pairs *out, mt_err *err);

/* Checks the parameters and gives them with index_type and, for vectors, metric_type filled in. */
mt_code mt_index_define(const mt_field *field, mt_pairs params, mt_arena *arena, mt_pairs *out,
                        mt_err *err);

/* What an index's parameters say of its metric. */
typedef struct {
    mt_bm25_params bm25;
    size_t hash_size;
} mt_scoring;

mt_code mt_index_scoring(const mt_field *field, mt_metric metric, mt_pairs params, mt_arena *arena,
                         mt_scoring *out, mt_err *err);
