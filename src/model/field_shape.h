/* What decides a field's values: its type, nullability, default and size parameters. */
#pragma once

#include "model/timestamp.h"

/* Checks that the default suits the type and gives it one spelling: a Float is rounded, and a
 * Timestamptz given as text becomes microseconds. */
mt_code mt_field_settle_default(mt_field *field, const mt_zone *zone, mt_err *err);

/* Adds a row with the field's default, or a null if it has none. */
mt_code mt_field_add_default(const mt_field *field, mt_column *column, mt_err *err);

/* Fails with the first difference in shape, as in "dim is 8 in <a_place> but 4 in <b_place>". */
mt_code mt_field_compare_shape(const mt_field *a, const char *a_place, const mt_field *b,
                               const char *b_place, mt_err *err);
