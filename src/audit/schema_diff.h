/* What differs between two schemas, and which fields can be compared. */
#pragma once

#include "base/arena.h"
#include "mtable/audit.h"
#include "mtable/info.h"

/* Fields are matched by name. The keys are not among them. */
typedef struct {
    mt_field *old, *new;
    size_t count;
    bool alike; /* A fragment has the same values under both. */
} mt_field_pairs;

mt_code mt_schemas_pair(const mt_schema *old, const mt_schema *new, mt_names wanted,
                        mt_arena *arena, mt_field_pairs *out, mt_err *err);
mt_code mt_schemas_diff(const mt_collection_info *old, const mt_collection_info *new,
                        const mt_diff_request *request, mt_arena *arena, mt_err *err);
