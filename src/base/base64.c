#include "base/base64.h"

#include <limits.h>
#include <openssl/evp.h>

bool mt_base64_decode(mt_bytes text, mt_arena *arena, mt_bytes *out)
{
    uint8_t *standard = (uint8_t *)mt_arena_text(arena, text);
    uint8_t *decoded = MT_NEW(arena, uint8_t, text.size / 4 * 3 + 1);
    if (!standard || !decoded || text.size % 4 || text.size > INT_MAX)
        return false;
    int padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        standard[i] = standard[i] == '-' ? '+' : standard[i] == '_' ? '/' : standard[i];
        padding += standard[i] == '=';
    }
    int size = EVP_DecodeBlock(decoded, standard, (int)text.size) - padding;
    *out = (mt_bytes){decoded, (size_t)MT_MAX(size, 0)};
    return size >= 0;
}

void mt_base64_encode(mt_bytes bytes, mt_buffer *out)
{
    out->failed |= bytes.size > INT_MAX / 2;
    uint8_t *text = mt_buffer_extend(out, (bytes.size + 2) / 3 * 4 + 1);
    if (!text)
        return;
    EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    out->size--; /* OpenSSL ends the text with a NUL. */
}
