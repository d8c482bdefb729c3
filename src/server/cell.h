/* One value of a result as JSON, for the commands and for REST. */
#pragma once

#include "base/buffer.h"
#include "mtable/mtable.h"

/* Zero is the style of the commands. */
typedef struct {
    bool base64_vectors; /* Binary, 16-bit and Int8 vectors are their bytes in base64. */
    bool int64_as_text;
} mt_cell_style;

/* How many rows of a result to read at a time, so that a batch stays small. */
size_t mt_batch_rows(const mt_result_info *info);

/* True if the type's values are plain text, which tables and CSV show without quotes. */
bool mt_cell_is_text(mt_type type);

/* Binary vectors become hexadecimal strings by default, and sparse ones objects from index to
 * value. */
mt_code mt_cell_json(const mt_field *field, const mt_column *column, size_t row,
                     mt_cell_style style, mt_buffer *out, mt_err *err);

/* The shortest text that reads back as the same float. JSON has no NaN or infinity, so those
 * become strings. */
void mt_float_json(float value, mt_buffer *out);

/* One row of a struct array, as a list of objects. */
mt_code mt_structs_json(const mt_field *members, size_t count, const mt_column *columns, size_t row,
                        mt_cell_style style, mt_buffer *out, mt_err *err);
void mt_value_json(mt_value value, mt_buffer *out);
