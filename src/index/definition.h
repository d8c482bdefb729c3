/* What a user may ask for in CreateIndex. */
#pragma once

#include "base/arena.h"

/* Parameters come flat, or as JSON under "params". Gives all of them flat. */
mt_code mt_index_flatten(mt_pairs params, mt_arena *arena, mt_pairs *out, mt_err *err);

/* Checks the parameters and gives them with index_type and, for vectors, metric_type filled in. */
mt_code mt_index_define(const mt_field *field, mt_pairs params, mt_arena *arena, mt_pairs *out,
                        mt_err *err);
