/* Reads the values of a request's JSON, and names the key in each complaint.
 *
 * The first failure sticks and later reads give harmless values, so a run of reads is checked once,
 * with mt_body_check, before anything is done with them. As in Milvus, keys match in either case
 * and null counts as absent. What the functions give lives as long as the JSON and the arena. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* A value in the body. */
typedef struct {
    json_object *json; /* NULL if it is absent. */
    const char *path;  /* Such as "search[1].limit"; empty for the whole. */
    mt_arena *arena;
    mt_err *failure;
} mt_body;

mt_code mt_body_check(mt_body body, mt_err *err);

/* Records the failure "<path> <complaint>". */
void mt_body_refuse(mt_body body, mt_code code, const char *complaint);

/* Whether it is there with that type. Another type is a failure. */
bool mt_body_is(mt_body body, json_type type);

/* Whether it is there as an object. That must have the keys among the words of `required`, and none
 * but those and the words of `optional`. */
bool mt_body_expect(mt_body body, const char *required, const char *optional);

mt_body mt_body_member(mt_body object, const char *key);

/* A member that the caller found by walking the object. */
mt_body mt_body_under(mt_body object, const char *key, json_object *json);

size_t mt_body_count(mt_body list);
mt_body mt_body_item(mt_body list, size_t index);

/* These read a member of an object. An absent one is empty, false or `otherwise`. */
mt_bytes mt_body_bytes(mt_body object, const char *key);
const char *mt_body_text(mt_body object, const char *key);
bool mt_body_flag(mt_body object, const char *key);
int64_t mt_body_integer(mt_body object, const char *key, int64_t lowest, int64_t otherwise);
mt_names mt_body_names(mt_body object, const char *key);

/* The place of the text among the words of `choices`. */
int mt_body_choice(mt_body object, const char *key, const char *choices, int otherwise);

/* Values other than strings stay JSON text. */
mt_pairs mt_body_pairs(mt_body object, const char *key);

/* For pairs that only this function has added to. It skips a blank value, and a key that already
 * has another value is a failure: the body gave one option in two places. */
void mt_body_add_option(mt_body body, const char *key, const char *value, mt_pairs *options);
