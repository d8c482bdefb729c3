/* Texts as queries. */
#pragma once

#include "engine/read.h"

/* The function that made the field's values: the collection's, or that of the source field which it
 * maps to. NULL if there is none. */
const mt_function *mt_function_behind(const mt_collection_record *record, const mt_schema *schema,
                                      const mt_field *field, const mt_schema **owner);

/* Replaces the texts with what that function makes of them. */
mt_code mt_texts_to_vectors(mt_reading *reading, const mt_field *field, mt_nearest *nearest,
                            mt_err *err);
