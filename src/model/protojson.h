/* Reads protobuf's JSON form, where a zero value is left out and numbers may be strings.
 *
 * A member of the wrong type reads as zero and is remembered; check once with mt_protojson_check.
 * What is returned lives in the arena. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

typedef struct {
    mt_arena *arena;
    const char *bad_key; /* The first member that was not what it should be. */
    const char *expected;
} mt_protojson;

void mt_protojson_reject(mt_protojson *reader, const char *key, const char *expected);
mt_code mt_protojson_check(const mt_protojson *reader, mt_err *err);

bool mt_protojson_bool(mt_protojson *reader, json_object *message, const char *key);
int64_t mt_protojson_int(mt_protojson *reader, json_object *message, const char *key);
uint64_t mt_protojson_uint(mt_protojson *reader, json_object *message, const char *key);

/* Never NULL. */
const char *mt_protojson_string(mt_protojson *reader, json_object *message, const char *key);

/* The length of a repeated member, which goes to *list. */
size_t mt_protojson_list(mt_protojson *reader, json_object *message, const char *key,
                         json_object **list);

/* A repeated {"key": ..., "value": ...}. With a NULL key, `message` is that list. */
mt_pairs mt_protojson_pairs(mt_protojson *reader, json_object *message, const char *key);
