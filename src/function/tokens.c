/* A token is spelt at the end of `spelling`, where each filter rewrites it. */
#include "function/tokens.h"

#include <libstemmer.h>
#include <limits.h>
#include <stdlib.h>
#include <utf8proc.h>
#include <zlib.h>

#include "base/text.h"
#include "function/folding.h"
#include "function/letters.h"

enum { HASHED_BYTES = 100, DOTTED_CAPITAL_I = 0x130 };

uint32_t mt_term_hash(mt_bytes term)
{
    return (uint32_t)(crc32_z(0, term.data, MT_MIN(term.size, (size_t)HASHED_BYTES)) % UINT32_MAX);
}

static inline bool is_ascii_alphanumeric(uint8_t byte)
{
    return (unsigned)(byte | ' ') - 'a' < 26 || (unsigned)byte - '0' < 10;
}

/* Gives its size. */
static size_t read_character(mt_bytes text, size_t at, int32_t *out)
{
    utf8proc_ssize_t size =
        utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), out);
    return size > 0 ? (size_t)size : 1;
}

/* Passes over the characters that are inside tokens, or over those that are not. */
static inline size_t pass(const mt_analyzer *analyzer, mt_bytes text, size_t at, bool inside)
{
    for (size_t size; at < text.size; at += size) {
        uint8_t byte = text.data[at];
        int32_t character;
        size = byte < 0x80 || analyzer->by_white_space ? 1 : read_character(text, at, &character);
        bool in_token = analyzer->by_white_space ? !byte || !strchr(" \t\n\f\r", byte)
                        : size == 1              ? is_ascii_alphanumeric(byte)
                                                 : mt_is_alphanumeric(character);
        if (in_token != inside)
            break;
    }
    return at;
}

static void replace(mt_tokenizer *t, size_t start, mt_bytes with)
{
    t->spelling.size = start;
    mt_buffer_add(&t->spelling, with.data, with.size);
}

/* Character by character, without regard to the neighbours. */
static void respell(mt_tokenizer *t, size_t start, mt_bytes token, bool lowers)
{
    t->spare.size = 0;
    for (size_t at = 0, size; at < token.size; at += size) {
        int32_t character;
        uint8_t lower[4];
        mt_bytes spelt = {token.data + at, size = read_character(token, at, &character)};
        if (!lowers)
            spelt = mt_fold_to_ascii(spelt);
        else if (character == DOTTED_CAPITAL_I)
            spelt = mt_text("i\u0307");
        else
            spelt =
                (mt_bytes){lower, (size_t)utf8proc_encode_char(utf8proc_tolower(character), lower)};
        mt_buffer_add(&t->spare, spelt.data, spelt.size);
    }
    replace(t, start, mt_buffer_bytes(&t->spare));
}

/* Gives whether that was all that there is to do. */
static bool lower_ascii(uint8_t *bytes, size_t size)
{
    uint8_t all = 0;
    for (size_t i = 0; i < size; i++) {
        all |= bytes[i];
        bytes[i] |= (unsigned)bytes[i] - 'A' < 26 ? ' ' : 0;
    }
    return all < 0x80;
}

static void stem(mt_tokenizer *t, size_t filter, size_t start, mt_bytes token)
{
    struct sb_stemmer **stemmer = &t->stemmers[filter];
    if (!*stemmer)
        *stemmer = sb_stemmer_new(t->analyzer->filters[filter].language, NULL);
    const sb_symbol *stemmed =
        *stemmer ? sb_stemmer_stem(*stemmer, token.data, (int)MT_MIN(token.size, (size_t)INT_MAX))
                 : NULL;
    if (stemmed)
        replace(t, start, (mt_bytes){stemmed, (size_t)sb_stemmer_length(*stemmer)});
    else
        t->spelling.failed = true;
}

/* False if a filter drops it. */
static bool filter_token(mt_tokenizer *t, size_t start)
{
    for (size_t i = 0; i < t->analyzer->filter_count && !t->spelling.failed; i++) {
        const mt_token_filter *filter = &t->analyzer->filters[i];
        mt_bytes token = {t->spelling.data + start, t->spelling.size - start};
        switch (filter->kind) {
        case MT_FILTER_LOWERCASE:
            if (!lower_ascii(t->spelling.data + start, token.size))
                respell(t, start, token, true);
            break;
        case MT_FILTER_FOLD: respell(t, start, token, false); break;
        case MT_FILTER_STEM: stem(t, i, start, token); break;
        case MT_FILTER_ALPHANUMERIC:
            for (size_t at = 0; at < token.size; at++)
                if (!is_ascii_alphanumeric(token.data[at]))
                    return false;
            break;
        case MT_FILTER_LENGTH:
            if (token.size > filter->longest)
                return false;
            break;
        case MT_FILTER_STOP:
            if (bsearch(&token, filter->words, filter->word_count, sizeof token, mt_compare_words))
                return false;
        }
    }
    return true;
}

mt_code mt_tokenize(mt_tokenizer *t, mt_bytes text, mt_tokens *out, mt_err *err)
{
    MT_TRY(mt_letters_prepare(err));
    t->tokens.size = t->spelling.size = 0;
    for (size_t at = 0, position = 0; (at = pass(t->analyzer, text, at, false)) < text.size;
         position++) {
        size_t start = t->spelling.size, end = pass(t->analyzer, text, at, true);
        mt_buffer_add(&t->spelling, text.data + at, end - at);
        if (!filter_token(t, start))
            t->spelling.size = start;
        else if (++t->made > t->most && t->most)
            return mt_fail(err, MT_ETOOLARGE, "the texts have more than %zu tokens", t->most);
        else
            mt_buffer_add(
                &t->tokens,
                &(mt_analyzed_token){.text.size = t->spelling.size - start, at, end, position},
                sizeof(mt_analyzed_token));
        at = end;
    }
    if (t->tokens.failed || t->spelling.failed || t->spare.failed)
        return mt_out_of_memory(err);
    *out = (mt_tokens){(mt_analyzed_token *)t->tokens.data, t->tokens.size / sizeof *out->items};
    for (size_t i = 0, at = 0; i < out->count; at += out->items[i++].text.size)
        out->items[i].text.data = t->spelling.data + at;
    return MT_OK;
}

void mt_tokenizer_free(mt_tokenizer *tokenizer)
{
    mt_buffer_free(&tokenizer->tokens);
    mt_buffer_free(&tokenizer->spelling);
    mt_buffer_free(&tokenizer->spare);
    for (size_t i = 0; i < MT_MOST_TOKEN_FILTERS; i++)
        sb_stemmer_delete(tokenizer->stemmers[i]);
}
