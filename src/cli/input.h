#pragma once

#include "base/buffer.h"

/* Appends a whole file, which may be a pipe; "-" is standard input. */
mt_code mt_input_read(const char *path, size_t limit, mt_buffer *out, mt_err *err);
