/* A primary key of either type. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

/* An Int64 key has no text, and a VarChar key's number is 0. The text is borrowed. */
typedef struct {
    int64_t number;
    mt_bytes text;
} mt_key;

static inline mt_key mt_key_at(const mt_column *keys, size_t row)
{
    if (keys->layout == MT_LAYOUT_FIXED)
        return (mt_key){.number = ((const int64_t *)keys->data)[row]};
    return (mt_key){.text = mt_column_bytes(keys, row)};
}

static inline mt_key mt_key_of_value(mt_value value)
{
    return value.kind == MT_VALUE_INT ? (mt_key){.number = value.integer}
                                      : (mt_key){.text = value.text};
}

static inline mt_value mt_key_as_value(mt_key key, mt_type type)
{
    return type == MT_INT64 ? (mt_value){MT_VALUE_INT, .integer = key.number}
                            : (mt_value){MT_VALUE_TEXT, .text = key.text};
}

static inline int mt_key_compare(mt_key a, mt_key b)
{
    return a.number != b.number ? MT_ORDER(a.number, b.number) : mt_bytes_compare(a.text, b.text);
}

/* For tables that index by the high bits. */
static inline uint64_t mt_key_hash(mt_key key)
{
    return key.text.size ? mt_hash(key.text) : (uint64_t)key.number * UINT64_C(0x9e3779b97f4a7c15);
}

static inline int64_t mt_virtual_key(int64_t segment_id, size_t row)
{
    return (int64_t)((uint64_t)segment_id << 32 | row);
}

static inline bool mt_virtual_key_names(int64_t key, int64_t segment_id)
{
    return (uint64_t)key >> 32 == (uint32_t)segment_id;
}

static inline size_t mt_virtual_key_row(int64_t key)
{
    return (uint32_t)key;
}
