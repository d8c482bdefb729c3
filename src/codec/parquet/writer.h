/* Writes Parquet as PLAIN values in pages of version 1, which every reader knows. */
#pragma once

#include "codec/compression.h"
#include "codec/parquet/parquet.h"

/* INT8 and INT16 values have that width in their column. */
typedef enum {
    MT_PARQUET_AS_STORED,
    MT_PARQUET_AS_INT8,
    MT_PARQUET_AS_INT16,
    MT_PARQUET_AS_UINT32,
    MT_PARQUET_AS_UTC_MICROS
} mt_parquet_meaning;

typedef struct {
    mt_parquet_leaf leaf;    /* in_struct is false, and the type is not INT96. */
    unsigned optional;       /* Bit n is set if what lies inside n lists may be null. */
    const mt_column *values; /* In the layout that mt_parquet_column_init gives for the leaf. */
    /* Neighbours that have the same name and a member are one list of structs. Their outermost
     * lists have the same lengths. */
    const char *member;
    mt_parquet_meaning meaning;
    bool uncompressed; /* And without checksums. */
} mt_parquet_output;

/* Appends a whole file of flat columns, which have the same number of rows. A row group ends once
 * it has group_bytes of values; 0 suits a file that is read whole. */
mt_code mt_parquet_write(const mt_parquet_output *columns, size_t count, size_t group_bytes,
                         mt_buffer *out, mt_err *err);

/* The rest is for a file that is written a row group at a time. */

typedef struct {
    size_t values, stored_size, uncompressed_size;
} mt_parquet_written;

/* Starts as {0}, and may be used again. */
typedef struct {
    mt_buffer pages;
    mt_buffer chunks; /* An mt_parquet_written for each column. */
    size_t rows;
    mt_buffer repetitions, definitions, values, body, compressed;
    mt_compressor compressor;
} mt_parquet_group;

mt_code mt_parquet_group_encode(const mt_parquet_output *columns, size_t count, size_t first_row,
                                size_t end_row, mt_parquet_group *out, mt_err *err);
void mt_parquet_group_free(mt_parquet_group *group);

/* Starts with its columns, whose values it ignores. */
typedef struct {
    const mt_parquet_output *columns;
    size_t column_count;
    mt_buffer groups;
    uint64_t group_count, rows, offset;
} mt_parquet_footer;

/* A file is what this gives, then the pages of each group that is added, then what is written. */
mt_bytes mt_parquet_footer_begin(mt_parquet_footer *footer);
void mt_parquet_footer_add(mt_parquet_footer *footer, const mt_parquet_group *group);
mt_code mt_parquet_footer_write(const mt_parquet_footer *footer, mt_buffer *out, mt_err *err);
void mt_parquet_footer_free(mt_parquet_footer *footer);
