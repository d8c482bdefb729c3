/* What the standard tokenizer takes for part of a word: Unicode's alphabetic characters, and its
 * numbers. */
#pragma once

#include "base/error.h"

/* Comes first. Thread-safe, and cheap after the first time. */
mt_code mt_letters_prepare(mt_err *err);
bool mt_is_alphanumeric(int32_t character);
