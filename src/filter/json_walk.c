#include "filter/json_walk.h"

#include <utf8proc.h>

#include "base/json_string.h"

static const mt_bytes NO_VALUE = {0};

static mt_bytes after(mt_bytes text, size_t count)
{
    return count < text.size ? (mt_bytes){text.data + count, text.size - count} : NO_VALUE;
}

static bool starts(mt_bytes text, char character)
{
    return text.size && text.data[0] == (uint8_t)character;
}

static mt_bytes trim(mt_bytes text)
{
    while (text.size && text.data[0] <= ' ')
        text = after(text, 1);
    return text;
}

static bool ends_scalar(uint8_t character)
{
    return character == ',' || character == '}' || character == ']' || character <= ' ';
}

static size_t scalar_size(mt_bytes value)
{
    size_t size = 0;
    while (size < value.size && !ends_scalar(value.data[size]))
        size++;
    return size;
}

/* What follows the value. Counting brackets needs no stack, however deep they nest. */
static mt_bytes skip(mt_bytes value)
{
    bool escaped;
    if (starts(value, '"'))
        return after(value, mt_json_string_end(value, 0, &escaped) + 1);
    if (!starts(value, '{') && !starts(value, '['))
        return after(value, scalar_size(value));
    size_t depth = 0;
    for (size_t i = 0; i < value.size; i++) {
        uint8_t character = value.data[i];
        if (character == '"')
            i = mt_json_string_end(value, i, &escaped);
        else if (character == '{' || character == '[')
            depth++;
        else if ((character == '}' || character == ']') && --depth == 0)
            return after(value, i + 1);
    }
    return NO_VALUE;
}

mt_bytes mt_json_extent(mt_bytes value)
{
    return (mt_bytes){value.data, value.size - skip(value).size};
}

/* *at is just past "\u". Half of a surrogate pair becomes the replacement character. */
static utf8proc_int32_t take_code_point(mt_bytes body, size_t *at)
{
    uint32_t high, low;
    if (!mt_digits_take(body, at, 4, 16, &high))
        return 0xfffd;
    if (high < 0xd800 || high > 0xdfff)
        return (utf8proc_int32_t)high;
    size_t next = *at + 2;
    if (high > 0xdbff || next > body.size || memcmp(body.data + *at, "\\u", 2) != 0 ||
        !mt_digits_take(body, &next, 4, 16, &low) || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *at = next;
    return (utf8proc_int32_t)(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
}

static mt_bytes unescape(mt_bytes body, mt_buffer *scratch)
{
    scratch->size = 0;
    /* At worst a bare "\u" turns two bytes into three. */
    uint8_t *out = mt_buffer_extend(scratch, 2 * body.size);
    if (!out)
        return mt_text("");
    size_t size = 0;
    for (size_t at = 0; at < body.size;) {
        uint8_t character = body.data[at++];
        if (character != '\\') {
            out[size++] = character;
            continue;
        }
        switch (character = body.data[at++]) {
        case 'b': out[size++] = '\b'; break;
        case 'f': out[size++] = '\f'; break;
        case 'n': out[size++] = '\n'; break;
        case 'r': out[size++] = '\r'; break;
        case 't': out[size++] = '\t'; break;
        case 'u': size += utf8proc_encode_char(take_code_point(body, &at), out + size); break;
        default: out[size++] = character;
        }
    }
    return (mt_bytes){out, size};
}

static inline bool take_string(mt_bytes *text, mt_buffer *scratch, mt_bytes *out)
{
    bool escaped = false;
    size_t end = starts(*text, '"') ? mt_json_string_end(*text, 0, &escaped) : text->size;
    if (end >= text->size)
        return false;
    *out = (mt_bytes){text->data + 1, end - 1};
    if (escaped)
        *out = unescape(*out, scratch);
    *text = after(*text, end + 1);
    return true;
}

static mt_bytes find_member(mt_bytes rest, mt_bytes wanted, mt_buffer *scratch)
{
    do {
        mt_bytes key;
        rest = trim(after(rest, 1));
        if (!take_string(&rest, scratch, &key) || !starts(rest = trim(rest), ':'))
            break;
        rest = trim(after(rest, 1));
        if (mt_bytes_equal(key, wanted))
            return rest;
        rest = trim(skip(rest));
    } while (starts(rest, ','));
    return NO_VALUE;
}

mt_bytes mt_json_next_item(mt_bytes *list)
{
    mt_bytes item = trim(after(*list, 1));
    if (starts(item, ']'))
        item = NO_VALUE;
    *list = trim(skip(item));
    if (!starts(*list, ','))
        *list = NO_VALUE;
    return item;
}

static mt_bytes find_item(mt_bytes list, size_t index)
{
    mt_bytes item = mt_json_next_item(&list);
    for (; index && item.size; index--)
        item = mt_json_next_item(&list);
    return item;
}

mt_bytes mt_json_walk(mt_bytes document, mt_json_path path, mt_buffer *scratch)
{
    mt_bytes value = trim(document);
    for (size_t i = 0; i < path.count; i++) {
        if (starts(value, '{'))
            value = find_member(value, path.steps[i].key, scratch);
        else if (starts(value, '['))
            value = find_item(value, path.steps[i].index);
        else
            return NO_VALUE;
    }
    return value;
}

static bool read_integer(mt_bytes text, int64_t *out)
{
    bool negative = starts(text, '-');
    if (text.size == negative || text.size - negative > 19) /* More digits could wrap. */
        return false;
    uint64_t magnitude = 0;
    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        magnitude = magnitude * 10 + (text.data[i] - '0');
    }
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

mt_value mt_json_read(mt_bytes value, mt_buffer *scratch)
{
    const mt_value null = {.kind = MT_VALUE_NULL};
    mt_bytes text;
    if (!value.size || starts(value, '{'))
        return null;
    if (starts(value, '['))
        return (mt_value){.kind = MT_VALUE_LIST};
    if (starts(value, '"'))
        return take_string(&value, scratch, &text) ? mt_value_text(text) : null;

    text = (mt_bytes){value.data, scalar_size(value)};
    int64_t integer;
    double real;
    if (read_integer(text, &integer))
        return mt_value_int(integer);
    if (mt_bytes_equal(text, mt_text("true")) || mt_bytes_equal(text, mt_text("false")))
        return mt_value_bool(starts(text, 't'));
    bool numeric = starts(text, '-') || mt_digit_value(value.data[0]) < 10;
    return numeric && mt_real_parse(text, scratch, &real) ? mt_value_real(real) : null;
}

bool mt_json_has_content(mt_bytes value)
{
    size_t depth = 0;
    while ((value = trim(value)).size) {
        uint8_t first = value.data[0];
        if (first == '{' || first == '[') {
            depth++;
            value = after(value, 1);
        } else if (depth && (first == '}' || first == ']' || first == ',')) {
            depth -= first != ',';
            value = after(value, 1);
        } else if (first == 'n') {
            value = skip(value);
        } else if (first == '"' && depth && starts(value = trim(skip(value)), ':')) {
            value = after(value, 1); /* That was a key. */
        } else {
            return !ends_scalar(first);
        }
        if (!depth)
            break;
    }
    return false;
}
