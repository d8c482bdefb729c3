/* A key is a tag and a body. A number's body is the nearest double and, since that may not be an
 * integer's exact value, the difference. Text ends with two zeros, and a zero in it gains a 1. */
#include "model/sort_key.h"

#include <math.h>
#include <string.h>

enum { FIRST_NULL = 0, BOOLEAN, NUMBER, TEXT, COMPOSITE, LAST_NULL = 0xff };
enum { NUMBER_SIZE = 11, NO_DIFFERENCE = 0x8000 };
static const uint64_t SIGN = UINT64_C(1) << 63;

static void add_number(mt_buffer *key, double nearest, int difference)
{
    uint64_t bits;
    nearest = isnan(nearest) ? fabs((double)NAN) : nearest == 0 ? 0 : nearest;
    memcpy(&bits, &nearest, sizeof bits);
    bits = __builtin_bswap64(bits & SIGN ? ~bits : bits | SIGN);
    uint8_t *out = mt_buffer_extend(key, NUMBER_SIZE);
    if (!out)
        return;
    out[0] = NUMBER;
    memcpy(out + 1, &bits, sizeof bits);
    out[9] = (uint8_t)((difference + NO_DIFFERENCE) >> 8);
    out[10] = (uint8_t)difference;
}

/* Wraps at 2^63, which the largest integers round to. */
static uint64_t whole_bits(double nearest)
{
    return nearest < 0x1p63 ? (uint64_t)(int64_t)nearest : SIGN;
}

static void add_text(mt_buffer *key, uint8_t tag, mt_bytes text, bool complete)
{
    mt_buffer_add_byte(key, tag);
    for (const uint8_t *zero; text.size && (zero = memchr(text.data, 0, text.size));) {
        size_t size = (size_t)(zero - text.data) + 1;
        mt_buffer_add(key, text.data, size);
        mt_buffer_add_byte(key, 1);
        text = (mt_bytes){zero + 1, text.size - size};
    }
    mt_buffer_add(key, text.data, text.size);
    mt_buffer_add(key, "\0", complete ? 2 : 0);
}

void mt_sort_key_add(mt_buffer *key, const mt_value *value)
{
    switch (value->kind) {
    case MT_VALUE_BOOL: mt_buffer_add(key, (uint8_t[]){BOOLEAN, value->boolean}, 2); break;
    case MT_VALUE_INT:
        add_number(key, (double)value->integer,
                   (int)((uint64_t)value->integer - whole_bits((double)value->integer)));
        break;
    case MT_VALUE_REAL: add_number(key, value->real, 0); break;
    case MT_VALUE_TEXT: add_text(key, TEXT, value->text, true); break;
    default: mt_buffer_add_byte(key, FIRST_NULL);
    }
}

void mt_sort_key_add_last_null(mt_buffer *key)
{
    mt_buffer_add_byte(key, LAST_NULL);
}

void mt_sort_key_add_composite(mt_buffer *key, mt_bytes json)
{
    add_text(key, COMPOSITE, json, true);
}

void mt_sort_key_add_prefix(mt_buffer *key, mt_bytes prefix)
{
    add_text(key, TEXT, prefix, false);
}

void mt_sort_key_reverse(mt_buffer *key, size_t from)
{
    for (size_t i = from; i < key->size; i++)
        key->data[i] = (uint8_t)~key->data[i];
}

static mt_value read_number(const uint8_t *body)
{
    uint64_t bits;
    double nearest;
    memcpy(&bits, body, sizeof bits);
    bits = __builtin_bswap64(bits);
    bits = bits & SIGN ? bits ^ SIGN : ~bits;
    memcpy(&nearest, &bits, sizeof nearest);
    int difference = (body[8] << 8 | body[9]) - NO_DIFFERENCE;
    if (!difference && !(nearest >= -0x1p63 && nearest < 0x1p63 && nearest == floor(nearest)))
        return (mt_value){MT_VALUE_REAL, .real = nearest};
    return (mt_value){MT_VALUE_INT,
                      .integer = (int64_t)(whole_bits(nearest) + (uint64_t)difference)};
}

mt_bytes mt_sort_key_first(mt_bytes key)
{
    uint8_t tag = key.data[0];
    size_t size = tag == BOOLEAN ? 2 : tag == NUMBER ? NUMBER_SIZE : 1;
    if (tag != TEXT && tag != COMPOSITE)
        return (mt_bytes){key.data, size};
    while (key.data[size] || key.data[size + 1])
        size += key.data[size] ? 1 : 2;
    return (mt_bytes){key.data, size + 2};
}

static mt_value read_text(mt_bytes key, mt_arena *arena)
{
    uint8_t *text = mt_arena_alloc(arena, key.size, 1);
    size_t size = 0;
    for (size_t i = 1; text && i < key.size - 2; i += key.data[i] ? 1 : 2)
        text[size++] = key.data[i];
    return (mt_value){MT_VALUE_TEXT, .text = {text, size}};
}

mt_value mt_sort_key_take(mt_bytes *key, mt_arena *arena)
{
    mt_bytes first = mt_sort_key_first(*key);
    *key = (mt_bytes){key->data + first.size, key->size - first.size};
    if (mt_sort_key_is_null(first))
        return (mt_value){.kind = MT_VALUE_NULL};
    if (first.data[0] == BOOLEAN)
        return (mt_value){MT_VALUE_BOOL, .boolean = first.data[1]};
    return first.data[0] == NUMBER ? read_number(first.data + 1) : read_text(first, arena);
}

bool mt_sort_key_is_null(mt_bytes key)
{
    return key.data[0] == FIRST_NULL || key.data[0] == LAST_NULL;
}

bool mt_sort_key_is_composite(mt_bytes key)
{
    return key.data[0] == COMPOSITE;
}
