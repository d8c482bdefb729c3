/* Patterns for `like`: % is any run of characters, _ is one, and a backslash quotes the next. */
#pragma once

#include "base/arena.h"

typedef struct mt_like mt_like;

mt_code mt_like_compile(mt_bytes pattern, mt_arena *arena, const mt_like **out, mt_err *err);

/* Thread-safe. True if the pattern covers the whole text. */
bool mt_like_matches(const mt_like *like, mt_bytes text);
