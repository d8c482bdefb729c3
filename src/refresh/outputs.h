/* Computes the collection's functions for new segments, and writes what they give as column groups
 * of its own. */
#pragma once

#include "refresh/build.h"

/* The rows that the functions will be applied to, all told. */
uint64_t mt_outputs_work(const mt_build *build);

/* Gives, for each step of the plan, a manifest that has only those groups. An updated segment
 * keeps the ones that it had. */
mt_code mt_outputs_make(const mt_build *build, mt_arena *arena, mt_manifest **out, mt_err *err);
