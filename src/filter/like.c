/* A pattern is the pieces between its % signs. The first must start the text and the last must end
 * it. Each of the others takes its earliest place, so nothing is ever tried again, and prefixes,
 * suffixes and substrings come down to one memcmp or memmem. */
#include "filter/like.h"

#include "base/text.h"

typedef struct {
    mt_bytes text;
    const bool *is_wild; /* For each byte of the text; NULL if none is a wildcard. */
} piece;

struct mt_like {
    piece *pieces;
    size_t count;
};

static const size_t NO_MATCH = SIZE_MAX;

mt_code mt_like_compile(mt_bytes pattern, mt_arena *arena, const mt_like **out, mt_err *err)
{
    size_t most_pieces = 1;
    for (size_t i = 0; i < pattern.size; i++)
        most_pieces += pattern.data[i] == '%';
    mt_like *like = MT_NEW(arena, mt_like, 1);
    piece *pieces = MT_NEW(arena, piece, most_pieces);
    uint8_t *bytes = MT_NEW(arena, uint8_t, pattern.size + 1);
    bool *is_wild = MT_NEW(arena, bool, pattern.size + 1);
    if (!like || !pieces || !bytes || !is_wild)
        return mt_out_of_memory(err);

    piece *last = pieces;
    last->text.data = bytes;
    for (size_t i = 0, size = 0; i < pattern.size; i++) {
        if (pattern.data[i] == '%') {
            if (last == pieces || last->text.size)
                (++last)->text.data = bytes + size;
            continue;
        }
        if ((is_wild[size] = pattern.data[i] == '_'))
            last->is_wild = is_wild + size - last->text.size;
        if (pattern.data[i] == '\\' && ++i == pattern.size)
            return mt_fail(err, MT_EPARAM, "the pattern ends in a backslash");
        bytes[size++] = pattern.data[i];
        last->text.size++;
    }
    *like = (mt_like){pieces, (size_t)(last - pieces) + 1};
    *out = like;
    return MT_OK;
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Where the piece ends if it starts at `at`. */
static inline size_t match_at(const piece *wanted, mt_bytes text, size_t at)
{
    size_t size = wanted->text.size;
    if (size > text.size - at)
        return NO_MATCH;
    if (!wanted->is_wild)
        return !size || (text.data[at] == wanted->text.data[0] &&
                         memcmp(text.data + at, wanted->text.data, size) == 0)
                   ? at + size
                   : NO_MATCH;
    for (size_t i = 0; i < size; i++) {
        if (at == text.size || (!wanted->is_wild[i] && text.data[at] != wanted->text.data[i]))
            return NO_MATCH;
        at++;
        while (wanted->is_wild[i] && at < text.size && continues_character(text.data[at]))
            at++;
    }
    return at;
}

/* Where the piece's earliest match from `at` on ends. */
static size_t search(const piece *wanted, mt_bytes text, size_t at)
{
    if (wanted->text.size > text.size - at)
        return NO_MATCH;
    if (!wanted->is_wild) {
        const uint8_t *found =
            memmem(text.data + at, text.size - at, wanted->text.data, wanted->text.size);
        return found ? (size_t)(found - text.data) + wanted->text.size : NO_MATCH;
    }
    size_t end = NO_MATCH;
    for (; at < text.size && end == NO_MATCH; at++)
        if (!continues_character(text.data[at]))
            end = match_at(wanted, text, at);
    return end;
}

static bool ends_with(const piece *wanted, mt_bytes text, size_t earliest)
{
    if (wanted->text.size > text.size - earliest)
        return false;
    if (!wanted->is_wild)
        return match_at(wanted, text, text.size - wanted->text.size) != NO_MATCH;
    size_t start = text.size;
    for (size_t i = wanted->text.size; i-- && start > earliest;) {
        start--;
        while (wanted->is_wild[i] && start > earliest && continues_character(text.data[start]))
            start--;
    }
    return match_at(wanted, text, start) == text.size;
}

bool mt_like_matches(const mt_like *like, mt_bytes text)
{
    size_t at = match_at(&like->pieces[0], text, 0);
    if (like->count == 1)
        return at == text.size;
    for (size_t i = 1; i + 1 < like->count && at != NO_MATCH; i++)
        at = search(&like->pieces[i], text, at);
    return at != NO_MATCH && ends_with(&like->pieces[like->count - 1], text, at);
}

static mt_bytes plain_start(const piece *of)
{
    size_t size = of->is_wild ? 0 : of->text.size;
    while (size < of->text.size && !of->is_wild[size])
        size++;
    return (mt_bytes){of->text.data, size};
}

mt_bytes mt_like_next_literal(const mt_like *like, size_t *place)
{
    mt_bytes literal = {0};
    while (!literal.size && *place < like->count)
        literal = plain_start(&like->pieces[(*place)++]);
    return literal;
}

mt_bytes mt_like_prefix(const mt_like *like)
{
    return plain_start(like->pieces);
}
