/* Finds where a string of JSON text ends. Inline, for the loops of filters. */
#pragma once

#include <string.h>

#include "mtable/types.h"

/* The place of the first quote or backslash from i on, or text.size. */
static inline size_t mt_json_quote_or_escape(mt_bytes text, size_t i)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (; i + 8 <= text.size; i += 8) {
        uint64_t word;
        memcpy(&word, text.data + i, 8);
        uint64_t quotes = word ^ ones * '"', escapes = word ^ ones * '\\';
        /* Marks zero bytes. Only marks above the lowest can be false. */
        uint64_t marks = (((quotes - ones) & ~quotes) | ((escapes - ones) & ~escapes)) & ones << 7;
        if (marks)
            return i + (size_t)__builtin_ctzll(marks) / 8;
    }
    while (i < text.size && text.data[i] != '"' && text.data[i] != '\\')
        i++;
    return i;
}

/* The place of the quote that closes the string opened at `open`; text.size or more for none. */
static inline size_t mt_json_string_end(mt_bytes text, size_t open, bool *escaped)
{
    size_t i = mt_json_quote_or_escape(text, open + 1);
    for (; i < text.size && text.data[i] == '\\'; i = mt_json_quote_or_escape(text, i + 2))
        *escaped = true;
    return i;
}
