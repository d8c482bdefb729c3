/* Patterns for `like`: % is any run of characters, _ is one, and a backslash quotes the next. */
#pragma once

#include "base/arena.h"

typedef struct mt_like mt_like;

mt_code mt_like_compile(mt_bytes pattern, mt_arena *arena, const mt_like **out, mt_err *err);

/* Thread-safe. True if the pattern covers the whole text. */
bool mt_like_matches(const mt_like *like, mt_bytes text);

/* Steps through runs of plain characters that every match holds, from a *place of 0. Gives empty
 * text after the last. */
mt_bytes mt_like_next_literal(const mt_like *like, size_t *place);

/* What every match starts with, which may be nothing. */
mt_bytes mt_like_prefix(const mt_like *like);
