/* count, sum, avg, min and max. All skip nulls, and all but count are null over no values. */
#pragma once

#include "base/buffer.h"

typedef struct {
    enum { MT_TALLY_COUNT, MT_TALLY_SUM, MT_TALLY_AVG, MT_TALLY_MIN, MT_TALLY_MAX } op;
    const mt_field *field; /* NULL counts rows. */
    mt_type type;          /* Of the result. */
} mt_aggregate;

mt_code mt_aggregate_define(mt_bytes op, const mt_field *field, mt_aggregate *out, mt_err *err);

/* Starts as {0}. */
typedef struct {
    uint64_t count;
    uint8_t *text; /* Holds the best value's. */
    union {
        __extension__ __int128 whole;
        struct {
            double sum, lost; /* What rounding took, so that the order of rows hardly shows. */
        };
        mt_value best;
    };
} mt_tally;

/* Both are false when memory runs out. `column` is the field's. */
bool mt_tally_add(const mt_aggregate *aggregate, mt_tally *tally, const mt_column *column,
                  size_t row);
bool mt_tally_merge(const mt_aggregate *aggregate, mt_tally *tally, const mt_tally *other);

/* Text is borrowed from the tally. A sum that no Int64 holds is an error. */
mt_code mt_tally_value(const mt_aggregate *aggregate, const mt_tally *tally, mt_value *out,
                       mt_err *err);
void mt_tally_free(mt_tally *tally);
