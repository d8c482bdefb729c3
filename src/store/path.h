/* Addresses as text. Nothing here touches a file. */
#pragma once

#include "base/arena.h"

/* What follows "scheme://", or NULL if the address is no URI. */
const char *mt_path_after_scheme(const char *address);

/* True for a URI or a path from the root. */
bool mt_path_is_absolute(const char *address);

/* folder/name without ".", ".." and doubled or trailing slashes. A relative path keeps any ".."
 * that climbs out of it. Either part may be empty. NULL when memory runs out. */
char *mt_path_join(mt_arena *arena, const char *folder, const char *name);

/* What follows the folder in the path, by whole components, or NULL if the path lies elsewhere.
 * Both are normalised. The empty folder holds every relative path that does not climb out. */
const char *mt_path_within(const char *path, const char *folder);

/* The last component. */
const char *mt_path_name(const char *path);
