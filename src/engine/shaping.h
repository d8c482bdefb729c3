/* From the columns that are stored to those that a caller gets. Both work in place. */
#pragma once

#include "model/zone.h"

/* Takes dynamic keys out of their objects, and lines up the members of structs. */
mt_code mt_columns_shape(const mt_field *fields, size_t count, mt_column *columns, mt_err *err);

/* Turns Geometry and Timestamptz into text. */
mt_code mt_columns_spell(const mt_field *fields, size_t count, const mt_zone *zone,
                         mt_column *columns, mt_err *err);
