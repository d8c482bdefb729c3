/* MinHash signatures, bit for bit as Milvus makes them, so that a query matches those that a source
 * stored. */
#pragma once

#include "function/tokens.h"

typedef struct {
    size_t hash_count, shingle_size;
    bool by_bytes; /* Else shingles are of tokens. */
    bool sha1;
    uint64_t *factors, *terms; /* Of each permutation. */
} mt_minhash;

mt_code mt_minhash_compile(mt_pairs params, const mt_field *output, mt_arena *arena,
                           mt_minhash *out, mt_err *err);

/* Appends a binary vector. The tokenizer is left alone if shingles are of bytes. */
mt_code mt_minhash_sign(const mt_minhash *minhash, mt_tokenizer *tokenizer, mt_bytes text,
                        mt_column *out, mt_err *err);
