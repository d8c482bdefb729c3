/* Decodes the values of a page onto the end of a FIXED or BYTES column. */
#pragma once

#include "base/cursor.h"
#include "codec/parquet/format.h"
#include "model/column.h"

/* Short strings are copied this many bytes at once, so both sides need that much to spare. */
enum { MT_PARQUET_COPY_SLACK = 32 };

typedef struct {
    mt_parquet_type type;
    mt_column *column;
    const mt_column *whole; /* The column, or the lists around it. */
    size_t memory_before;   /* What that held when the chunk began. */
    mt_buffer lengths;      /* Scratch. */
} mt_parquet_values;

/* Runs let a few bytes stand for very many, so only a limit can bound what a chunk decodes to. */
mt_code mt_parquet_values_check_growth(const mt_parquet_values *values, uint64_t bytes,
                                       mt_err *err);

/* Like mt_column_reserve, within the limit, and with the slack in a BYTES column. */
mt_code mt_parquet_values_reserve(mt_parquet_values *values, size_t rows, uint64_t bytes,
                                  mt_err *err);

/* Appends count values in any encoding that needs no dictionary. Their rows are reserved. */
mt_code mt_parquet_values_decode(mt_parquet_values *values, int32_t encoding, mt_cursor body,
                                 size_t count, mt_err *err);

static inline void mt_parquet_copy_with_slack(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size <= MT_PARQUET_COPY_SLACK)
        memcpy(to, from, MT_PARQUET_COPY_SLACK);
    else
        memcpy(to, from, size);
}
