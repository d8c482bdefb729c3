/* text_match and phrase_match: tests on the tokens that a field's analyzer makes of a row. */
#pragma once

#include "function/tokens.h"

enum { MT_MOST_MATCH_TERMS = 4096 };

typedef struct {
    mt_bytes text;
    size_t position;
} mt_match_term;

typedef struct {
    const mt_analyzer *analyzer;
    mt_match_term *terms; /* In the order of mt_compare_words. One may come more than once. */
    mt_value *values;     /* The same, for an index. */
    size_t count;
    bool phrase;
    uint64_t amount; /* The terms that a row needs, or the slop of a phrase. */
} mt_text_match;

/* The analyzer, the kind and the amount are set. */
mt_code mt_text_match_compile(mt_bytes text, mt_arena *arena, mt_text_match *match, mt_err *err);

/* One thread's. Starts as {0}, and serves one test. */
typedef struct {
    mt_tokenizer tokenizer;
    mt_buffer sightings, counts;
} mt_text_matcher;

mt_code mt_text_matches(const mt_text_match *match, mt_text_matcher *matcher, mt_bytes text,
                        bool *out, mt_err *err);
void mt_text_matcher_free(mt_text_matcher *matcher);
