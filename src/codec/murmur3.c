#include "codec/murmur3.h"

static uint64_t rotate(uint64_t value, int bits)
{
    return value << bits | value >> (64 - bits);
}

static uint64_t avalanche(uint64_t value)
{
    value = (value ^ value >> 33) * UINT64_C(0xff51afd7ed558ccd);
    value = (value ^ value >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
    return value ^ value >> 33;
}

/* The word at an offset of the joined input, padded with zeros. */
static uint64_t word_at(mt_bytes bytes, mt_bytes suffix, size_t offset)
{
    uint64_t word = 0;
    for (size_t i = 0, at = offset; i < 8 && at < bytes.size + suffix.size; i++, at++)
        word |= (uint64_t)(at < bytes.size ? bytes.data[at] : suffix.data[at - bytes.size])
                << 8 * i;
    return word;
}

void mt_murmur3(mt_bytes bytes, mt_bytes suffix, uint64_t out[2])
{
    const uint64_t first = UINT64_C(0x87c37b91114253d5), second = UINT64_C(0x4cf5ad432745937f);
    size_t size = bytes.size + suffix.size;
    uint64_t low = 0, high = 0;
    for (size_t offset = 0; offset < size; offset += 16) {
        bool whole = size - offset >= 16;
        low ^= rotate(word_at(bytes, suffix, offset) * first, 31) * second;
        if (whole)
            low = (rotate(low, 27) + high) * 5 + 0x52dce729;
        high ^= rotate(word_at(bytes, suffix, offset + 8) * second, 33) * first;
        if (whole)
            high = (rotate(high, 31) + low) * 5 + 0x38495ab5;
    }
    low = (low ^ size) + (high ^ size);
    high = avalanche((high ^ size) + low);
    out[0] = avalanche(low) + high;
    out[1] = out[0] + high;
}
