/* Finds values in JSON text without parsing what lies around them.
 *
 * A value is passed as the text from its first character to the end of the document; empty text is
 * no value. Nothing is validated beyond what is read, and what cannot be read is no value. */
#pragma once

#include "filter/value.h"

/* As in a JSON pointer, a step names an object's key, and also a list's item if it is a decimal. */
typedef struct {
    mt_bytes key;
    size_t index; /* SIZE_MAX if the key is no decimal. */
} mt_path_step;

typedef struct {
    const mt_path_step *steps;
    size_t count;
} mt_json_path;

/* Calls that take scratch may overwrite it. Running out of memory shows there. */
mt_bytes mt_json_walk(mt_bytes document, mt_json_path path, mt_buffer *scratch);

/* Text borrows from the document or from scratch. A list comes without its items, and an object,
 * which compares with nothing, as null. */
mt_value mt_json_read(mt_bytes value, mt_buffer *scratch);

/* The value alone, without the rest of the document. */
mt_bytes mt_json_extent(mt_bytes value);

/* *list starts as a list, and moves along it. Gives no value after the last item. */
mt_bytes mt_json_next_item(mt_bytes *list);

/* True if there is a boolean, number or string anywhere in the value. */
bool mt_json_has_content(mt_bytes value);
