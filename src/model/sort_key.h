/* Values as bytes that compare as the values do, so that sorting, grouping and indexing need only
 * memcmp, also over several values in a row. No key is the start of another.
 *
 * Booleans come before numbers, then text, then JSON's lists and objects. Integers and reals
 * compare exactly, and NaN is the largest number. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* Takes no list. A null comes first. */
void mt_sort_key_add(mt_buffer *key, const mt_value *value);
void mt_sort_key_add_last_null(mt_buffer *key);

/* For the text of a JSON list or object. */
void mt_sort_key_add_composite(mt_buffer *key, mt_bytes json);

/* What the keys of all texts with this prefix start with. */
void mt_sort_key_add_prefix(mt_buffer *key, mt_bytes prefix);

/* Makes the value that starts at `from` sort the other way. It can then no longer be taken. */
void mt_sort_key_reverse(mt_buffer *key, size_t from);

/* Takes the first value off a key. A whole number comes as an integer, and a composite as text. */
mt_value mt_sort_key_take(mt_bytes *key, mt_arena *arena);
bool mt_sort_key_is_composite(mt_bytes key);

/* The key of the first value, as it is. */
mt_bytes mt_sort_key_first(mt_bytes key);
bool mt_sort_key_is_null(mt_bytes key);
