/* What a user may ask for in CreateIndex. Every search is exact, whatever the index type, so a
 * definition settles only the field's metric. */
#pragma once

#include "base/arena.h"

/* Checks the parameters and gives them with index_type and, for vectors, metric_type filled in. */
mt_code mt_index_define(const mt_field *field, mt_pairs params, mt_arena *arena, mt_pairs *out,
                        mt_err *err);
