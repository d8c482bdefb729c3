/* Reading the text of times, intervals and zone rules. Failure sticks in the cursor. */
#pragma once

#include "base/cursor.h"

static inline bool mt_scan_at_digit(const mt_cursor *text)
{
    return !text->bad && text->left && *text->next >= '0' && *text->next <= '9';
}

static inline bool mt_scan_accept(mt_cursor *text, char wanted)
{
    return text->left && *text->next == (uint8_t)wanted && mt_take(text, 1);
}

static inline void mt_scan_expect(mt_cursor *text, char wanted)
{
    if (!mt_scan_accept(text, wanted))
        text->bad = true;
}

/* A decimal of `fewest` to `most` digits that is no more than `largest`. */
static inline int64_t mt_scan_number(mt_cursor *text, int fewest, int most, int64_t largest)
{
    int64_t value = 0;
    int digits = 0;
    for (; digits < most && mt_scan_at_digit(text); digits++)
        value = value * 10 + (int64_t)mt_take_uint(text, 1) - '0';
    if (digits < fewest || value > largest)
        text->bad = true;
    return text->bad ? 0 : value;
}
