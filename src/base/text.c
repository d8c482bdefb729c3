#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/c_locale.h"
#include "base/vectorised.h"

mt_bytes mt_text_trim(mt_bytes text)
{
    while (text.size && mt_isspace(text.data[text.size - 1]))
        text.size--;
    for (; text.size && mt_isspace(text.data[0]); text.size--)
        text.data++;
    return text;
}

int mt_word_place(const char *words, mt_bytes word)
{
    for (int place = 0; *words; place++) {
        size_t size = strcspn(words, " ");
        if (size == word.size && mt_strncasecmp(words, (const char *)word.data, size) == 0)
            return place;
        words += size + (words[size] == ' ');
    }
    return -1;
}

bool mt_has_word(const char *words, const char *word)
{
    for (size_t size; *(words += strspn(words, " ")); words += size)
        if ((size = strcspn(words, " ")) == strlen(word) && mt_starts_with(words, word))
            return true;
    return false;
}

bool mt_names_contain(mt_names names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return true;
    return false;
}

int mt_compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

VECTORISED bool mt_text_is_ascii(mt_bytes text)
{
    uint8_t any = 0;
    for (size_t i = 0; i < text.size; i++)
        any |= text.data[i];
    return any < 0x80;
}

bool mt_text_is_utf8(mt_bytes text)
{
    for (size_t i = 0; i < text.size;) {
        if (text.data[i] < 0x80) {
            uint64_t word = UINT64_MAX;
            if (text.size - i >= sizeof word)
                memcpy(&word, text.data + i, sizeof word);
            i += word & UINT64_C(0x8080808080808080) ? 1 : sizeof word;
            continue;
        }
        utf8proc_int32_t point;
        utf8proc_ssize_t length = utf8proc_iterate(text.data + i, text.size - i, &point);
        if (length <= 0)
            return false;
        i += (size_t)length;
    }
    return true;
}

size_t mt_text_printable(mt_bytes text, char *out, size_t capacity)
{
    size_t used = 0;
    for (size_t i = 0; i < text.size;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t length = utf8proc_iterate(text.data + i, text.size - i, &point);
        char piece[8] = {0};
        if (length > 0 && utf8proc_category(point) != UTF8PROC_CATEGORY_CC) {
            memcpy(piece, text.data + i, (size_t)length);
        } else {
            length = 1;
            if (text.data[i] == '\n' || text.data[i] == '\t')
                memcpy(piece, text.data[i] == '\n' ? "\\n" : "\\t", 3);
            else
                snprintf(piece, sizeof piece, "\\x%02x", text.data[i]);
        }
        size_t piece_length = strlen(piece);
        if (used + piece_length >= capacity)
            break;
        memcpy(out + used, piece, piece_length + 1);
        used += piece_length;
        i += (size_t)length;
    }
    out[used] = '\0';
    return used;
}

bool mt_parse_int64(const char *text, int64_t *out)
{
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return false;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return !errno && !*end;
}

bool mt_parse_uint64(const char *text, uint64_t *out)
{
    if (!text || !isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return !errno && !*end;
}
