#include "function/minhash.h"

#include <openssl/sha.h>

#include "base/hash.h"
#include "base/pairs.h"
#include "base/text.h"
#include "base/vectorised.h"
#include "model/column.h"

enum { HASH_BITS = 32, DEFAULT_SHINGLE_SIZE = 3, DEFAULT_SEED = 1234, LONGEST_SHINGLE = 1024 };
static const uint64_t PRIME = (UINT64_C(1) << 61) - 1;

/* The 64-bit Mersenne Twister of Nishimura and Matsumoto, from which Milvus draws. */
enum { TWISTER_WORDS = 312, TWISTER_SHIFT = 156 };

typedef struct {
    uint64_t words[TWISTER_WORDS];
    size_t next;
} twister;

static void seed_twister(twister *t, uint64_t seed)
{
    t->next = 0;
    for (size_t i = 0; i < TWISTER_WORDS; i++) {
        t->words[i] = seed;
        seed = UINT64_C(6364136223846793005) * (seed ^ seed >> 62) + i + 1;
    }
}

static uint64_t draw(twister *t)
{
    size_t at = t->next;
    t->next = (at + 1) % TWISTER_WORDS;
    uint64_t joined = (t->words[at] & ~(uint64_t)INT32_MAX) | (t->words[t->next] & INT32_MAX);
    uint64_t word = t->words[at] = t->words[(at + TWISTER_SHIFT) % TWISTER_WORDS] ^ joined >> 1 ^
                                   (joined & 1 ? UINT64_C(0xb5026f5aa96619e9) : 0);
    word ^= word >> 29 & UINT64_C(0x5555555555555555);
    word ^= word << 17 & UINT64_C(0x71d67fffeda60000);
    word ^= word << 37 & UINT64_C(0xfff7eee000000000);
    return word ^ word >> 43;
}

mt_code mt_minhash_compile(mt_pairs params, const mt_field *output, mt_arena *arena,
                           mt_minhash *out, mt_err *err)
{
    int64_t count = (int64_t)output->dim / HASH_BITS, size = DEFAULT_SHINGLE_SIZE,
            seed = DEFAULT_SEED;
    int level = 0, hash = 0;
    MT_TRY(mt_pairs_check_known(params, "num_hashes shingle_size token_level hash_function seed",
                                "MinHash parameter", err));
    MT_TRY(mt_pairs_integer(params, "num_hashes", 1, &count, err));
    MT_TRY(mt_pairs_integer(params, "shingle_size", 1, &size, err));
    MT_TRY(mt_pairs_integer(params, "seed", INT64_MIN, &seed, err));
    MT_TRY(mt_pairs_choice(params, "token_level", "word char character", &level, err));
    MT_TRY(mt_pairs_choice(params, "hash_function", "xxhash64 xxhash sha1", &hash, err));
    if (output->dim % HASH_BITS || (size_t)count != output->dim / HASH_BITS)
        return mt_fail(err, MT_EPARAM, "the dim of field %s, %zu, must be 32 times num_hashes",
                       output->name, output->dim);
    if (size > LONGEST_SHINGLE)
        return mt_fail(err, MT_ETOOLARGE, "shingle_size is at most %d", LONGEST_SHINGLE);
    *out = (mt_minhash){(size_t)count,
                        (size_t)size,
                        level > 0,
                        hash == 2,
                        MT_NEW(arena, uint64_t, (size_t)count),
                        MT_NEW(arena, uint64_t, (size_t)count)};
    MT_TRY(mt_arena_check(arena, err));
    twister random;
    seed_twister(&random, (uint64_t)seed);
    for (size_t i = 0; i < out->hash_count; i++) {
        out->factors[i] = draw(&random) % (PRIME - 1) + 1;
        out->terms[i] = draw(&random) % PRIME;
    }
    return MT_OK;
}

/* The product wraps at 64 bits before it is reduced. */
VECTORISED static void add_shingle(const mt_minhash *minhash, mt_bytes shingle,
                                   uint32_t *restrict least)
{
    uint8_t digest[SHA_DIGEST_LENGTH];
    uint32_t hash;
    if (minhash->sha1)
        memcpy(&hash, SHA1(shingle.data, shingle.size, digest), sizeof hash);
    else
        hash = (uint32_t)mt_hash(shingle);
    const uint64_t *restrict factors = minhash->factors, *restrict terms = minhash->terms;
    for (size_t i = 0, count = minhash->hash_count; i < count; i++) {
        uint64_t wrapped = factors[i] * hash + terms[i],
                 folded = (wrapped & PRIME) + (wrapped >> 61);
        uint32_t permuted = (uint32_t)(folded + ((folded + 1) >> 61));
        least[i] = MT_MIN(least[i], permuted);
    }
}

mt_code mt_minhash_sign(const mt_minhash *minhash, mt_tokenizer *tokenizer, mt_bytes text,
                        mt_column *out, mt_err *err)
{
    mt_tokens tokens = {0};
    if (!minhash->by_bytes)
        MT_TRY(mt_tokenize(tokenizer, text, &tokens, err));
    if (!mt_column_add_blanks(out, 1))
        return mt_out_of_memory(err);
    uint32_t *least = memset(out->data + (out->rows - 1) * out->width, 0xff, out->width);
    size_t count = minhash->by_bytes ? text.size : tokens.count,
           size = MT_MIN(minhash->shingle_size, count);
    for (size_t first = 0; size && first + size <= count; first++) {
        mt_bytes shingle = {text.data + first, size};
        if (!minhash->by_bytes) { /* Tokens are spelt one after another. */
            mt_bytes last = tokens.items[first + size - 1].text;
            shingle.data = tokens.items[first].text.data;
            shingle.size = (size_t)(last.data - shingle.data) + last.size;
        }
        add_shingle(minhash, shingle, least);
    }
    return MT_OK;
}
