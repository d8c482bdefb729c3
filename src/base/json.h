/* json-c, made strict: alone it accepts NaN and clamps integers that overflow. */
#pragma once

#include <json-c/json.h>

#include "base/buffer.h"

enum { MT_JSON_MAX_DEPTH = 128 };

/* Parses one whole document. The caller releases *out with json_object_put; the document `null`
 * gives NULL. Integers past 64 bits become doubles. Fails with MT_ECORRUPT, or with MT_ETOOLARGE
 * if a string passes 128 MiB or the tree would pass 2 GiB. */
mt_code mt_json_parse(mt_bytes text, json_object **out, mt_err *err);

/* Text that is no JSON is an answer; only a limit or lack of memory fails. */
mt_code mt_json_validate(mt_bytes text, bool *valid, mt_err *err);

/* For JSON that a caller typed: fails with MT_EPARAM, and names `what`. */
mt_code mt_json_parse_argument(mt_bytes text, const char *what, json_object **out, mt_err *err);

/* Borrows compact text from value, or gives NULL when memory runs out. */
const char *mt_json_print(json_object *value);

/* Appends text as a JSON string. */
void mt_json_quote(mt_bytes text, mt_buffer *out);

/* A member whose key matches ignoring case, '_' and '-', as writers of protobuf's JSON spell keys
 * in several ways. NULL if absent or null, or if object is no object. */
json_object *mt_json_member(json_object *object, const char *key);

/* True for an integer that fits, or a string that holds one. Never passes through a double. */
bool mt_json_int64(json_object *value, int64_t *out);
bool mt_json_uint64(json_object *value, uint64_t *out);

/* Borrows a string's bytes; empty for other types. */
mt_bytes mt_json_text(json_object *value);
