/* Milvus's analyzers: a tokenizer, and then filters on each token. One is immutable, lives in an
 * arena, and may be shared by threads. */
#pragma once

#include "base/arena.h"

typedef struct {
    enum {
        MT_FILTER_LOWERCASE,
        MT_FILTER_FOLD,
        MT_FILTER_ALPHANUMERIC,
        MT_FILTER_LENGTH,
        MT_FILTER_STOP,
        MT_FILTER_STEM,
    } kind;
    size_t longest; /* In bytes. */
    const char *language;
    mt_bytes *words; /* In the order of mt_compare_words. */
    size_t word_count;
} mt_token_filter;

enum { MT_MOST_TOKEN_FILTERS = 32 };

typedef struct {
    bool by_white_space; /* Else tokens are runs of letters and digits. */
    mt_token_filter filters[MT_MOST_TOKEN_FILTERS];
    size_t filter_count;
} mt_analyzer;

/* From analyzer_params. A blank one is the standard analyzer. What mtable lacks is refused by name.
 */
mt_code mt_analyzer_compile(const char *params, mt_arena *arena, const mt_analyzer **out,
                            mt_err *err);
mt_code mt_analyzer_of_field(const mt_field *field, mt_arena *arena, const mt_analyzer **out,
                             mt_err *err);

/* For qsort and bsearch on mt_bytes, or on what starts with one. The shorter comes first. */
int mt_compare_words(const void *a, const void *b);
