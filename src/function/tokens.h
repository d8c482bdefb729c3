/* Runs an analyzer over texts. A tokenizer belongs to one thread. */
#pragma once

#include "base/buffer.h"
#include "function/analyzer.h"
#include "mtable/info.h"

enum { MT_MOST_REQUEST_TOKENS = 1 << 22 };

/* Starts as {analyzer}. */
typedef struct {
    const mt_analyzer *analyzer;
    size_t most; /* Unless it is 0, making more tokens than this in all is MT_ETOOLARGE. */
    size_t made;
    mt_buffer tokens, spelling, spare;
    struct sb_stemmer *stemmers[MT_MOST_TOKEN_FILTERS];
} mt_tokenizer;

/* The text is UTF-8. The tokens have no hashes, are spelt one after another, and last until the
 * next call. */
mt_code mt_tokenize(mt_tokenizer *tokenizer, mt_bytes text, mt_tokens *out, mt_err *err);
void mt_tokenizer_free(mt_tokenizer *tokenizer);

/* A term's index in a sparse vector, as in Milvus. */
uint32_t mt_term_hash(mt_bytes term);
