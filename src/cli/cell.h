/* One value of a result as JSON. */
#pragma once

#include "base/buffer.h"

/* True if the type's values are plain text, which tables and CSV show without quotes. */
bool mt_cell_is_text(mt_type type);

/* Binary vectors become hexadecimal strings, and sparse ones objects from index to value. */
mt_code mt_cell_json(const mt_field *field, const mt_column *column, size_t row, mt_buffer *out,
                     mt_err *err);

/* The shortest text that reads back as the same float. JSON has no NaN or infinity, so those
 * become strings. */
void mt_float_json(float value, mt_buffer *out);

/* One row of a struct array, as a list of objects. */
mt_code mt_structs_json(const mt_field *members, size_t count, const mt_column *columns, size_t row,
                        mt_buffer *out, mt_err *err);
void mt_value_json(mt_value value, mt_buffer *out);
