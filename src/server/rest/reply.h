/* Writes JSON a value at a time, with the commas between. A NULL key makes an item of a list. */
#pragma once

#include "base/buffer.h"

/* Starts a value that the caller writes. */
void mt_reply_key(mt_buffer *out, const char *key);

/* The bracket is one of "{[" to open, and of "}]" to close. */
void mt_reply_open(mt_buffer *out, const char *key, char bracket);
void mt_reply_close(mt_buffer *out, char bracket);

/* Takes NULL as "". */
void mt_reply_text(mt_buffer *out, const char *key, const char *text);
void mt_reply_integer(mt_buffer *out, const char *key, int64_t value);
void mt_reply_flag(mt_buffer *out, const char *key, bool value);
void mt_reply_names(mt_buffer *out, const char *key, mt_names names);

/* As a list of {"key":…,"value":…}. */
void mt_reply_pairs(mt_buffer *out, const char *key, mt_pairs pairs);

/* Fails once memory has run out, or the reply has grown too large to send. */
mt_code mt_reply_check(const mt_buffer *out, mt_err *err);
