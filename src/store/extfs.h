/* The keys of a spec's extfs, and the identity that they choose. */
#pragma once

#include "store/place.h"

/* Refuses unknown keys, and booleans other than "true" and "false". */
mt_code mt_extfs_check(mt_pairs extfs, mt_err *err);

/* NULL if the key is absent or empty. */
const char *mt_extfs_get(mt_pairs extfs, const char *key);
bool mt_extfs_is_secret(const char *key);

/* Sets the place's identity. *chosen is false if extfs names no mode, which only the operator may
 * leave open. */
mt_code mt_extfs_identity(mt_pairs extfs, const char *provider, mt_author author, mt_arena *arena,
                          mt_place *place, bool *chosen, mt_err *err);
