/* Compares one field of the rows that two versions have under the same key. */
#pragma once

#include "segment/version.h"

typedef struct {
    uint32_t segment, row; /* The segment's place in the old version, from 1; 0 for no partner. */
} mt_partner;

typedef struct {
    const mt_version *old, *new;
    mt_partner **partners; /* For each row of each new segment; NULL for a segment without any. */
    size_t count;
} mt_pairing;

/* For each new segment that has partners. */
typedef struct {
    uint64_t **changed;
    float **drifts; /* For vector fields. */
} mt_differences;

mt_code mt_compare_field(const mt_pairing *pairing, const mt_field *old, const mt_field *new,
                         mt_arena *arena, mt_differences *out, mt_err *err);
