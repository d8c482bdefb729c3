/* Reads untrusted bytes. Failure sticks and later reads give zero: check `bad` once per record,
 * and before a value sizes an allocation or a loop. */
#pragma once

#include <string.h>

#include "mtable/types.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "mtable needs a little-endian machine");

typedef struct {
    const uint8_t *next;
    size_t left;
    bool bad;
} mt_cursor;

static inline mt_cursor mt_cursor_over(mt_bytes bytes)
{
    return (mt_cursor){.next = bytes.data ? bytes.data : (const uint8_t *)"", .left = bytes.size};
}

/* Borrows the next size bytes, or sets bad and returns NULL. */
static inline const uint8_t *mt_take(mt_cursor *cursor, uint64_t size)
{
    if (cursor->bad || size > cursor->left) {
        cursor->bad = true;
        return NULL;
    }
    const uint8_t *start = cursor->next;
    cursor->next += size;
    cursor->left -= (size_t)size;
    return start;
}

/* Empty on failure. */
static inline mt_bytes mt_take_bytes(mt_cursor *cursor, uint64_t size)
{
    const uint8_t *start = mt_take(cursor, size);
    return (mt_bytes){start, start ? (size_t)size : 0};
}

/* A little-endian unsigned integer of up to 8 bytes. */
static inline uint64_t mt_take_uint(mt_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *start = mt_take(cursor, size);
    if (start)
        memcpy(&value, start, size);
    return value;
}

static inline uint64_t mt_take_varint(mt_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = mt_take_uint(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return cursor->bad ? 0 : value;
    }
    cursor->bad = true;
    return 0;
}

static inline int64_t mt_take_zigzag(mt_cursor *cursor)
{
    uint64_t value = mt_take_varint(cursor);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}
