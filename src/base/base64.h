#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* Takes padded text in the standard or the URL-safe alphabet. False for other text, or when
 * memory runs out. The bytes are followed by a NUL. */
bool mt_base64_decode(mt_bytes text, mt_arena *arena, mt_bytes *out);

/* Appends padded text in the standard alphabet. */
void mt_base64_encode(mt_bytes bytes, mt_buffer *out);
