/* Regular expressions in RE2's syntax, run by PCRE2 under limits. */
#pragma once

#include "base/buffer.h"

/* Immutable, so threads may share it. */
typedef struct mt_regex mt_regex;

/* One thread's working memory. */
typedef struct mt_regex_matcher mt_regex_matcher;

/* The caller frees *out. */
mt_code mt_regex_compile(mt_bytes pattern, mt_regex **out, mt_err *err);
void mt_regex_free(mt_regex *regex);

/* NULL when memory runs out. */
mt_regex_matcher *mt_regex_matcher_new(void);
void mt_regex_matcher_free(mt_regex_matcher *matcher);

/* Looks for a match anywhere. Fails with MT_EPARAM if that takes too much backtracking. */
mt_code mt_regex_search(const mt_regex *regex, mt_regex_matcher *matcher, mt_bytes text,
                        bool *found, mt_err *err);

/* Appends the PCRE2 pattern that means what this one means to RE2. Refuses what only PCRE2 would
 * take; mistakes that both refuse may pass. */
mt_code mt_regex_translate(mt_bytes pattern, mt_buffer *out, mt_err *err);
