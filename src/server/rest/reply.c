#include "server/rest/reply.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "server/exchange.h"

void mt_reply_key(mt_buffer *out, const char *key)
{
    if (out->size && !strchr("{[", out->data[out->size - 1]))
        mt_buffer_add_byte(out, ',');
    if (key) {
        mt_json_quote(mt_text(key), out);
        mt_buffer_add_byte(out, ':');
    }
}

void mt_reply_open(mt_buffer *out, const char *key, char bracket)
{
    mt_reply_key(out, key);
    mt_buffer_add_byte(out, (uint8_t)bracket);
}

void mt_reply_close(mt_buffer *out, char bracket)
{
    mt_buffer_add_byte(out, (uint8_t)bracket);
}

void mt_reply_text(mt_buffer *out, const char *key, const char *text)
{
    mt_reply_key(out, key);
    mt_json_quote(mt_text(text), out);
}

void mt_reply_integer(mt_buffer *out, const char *key, int64_t value)
{
    mt_reply_key(out, key);
    mt_buffer_format(out, "%" PRId64, value);
}

void mt_reply_flag(mt_buffer *out, const char *key, bool value)
{
    mt_reply_key(out, key);
    mt_buffer_format(out, value ? "true" : "false");
}

void mt_reply_names(mt_buffer *out, const char *key, mt_names names)
{
    mt_reply_open(out, key, '[');
    for (size_t i = 0; i < names.count; i++)
        mt_reply_text(out, NULL, names.items[i]);
    mt_reply_close(out, ']');
}

void mt_reply_pairs(mt_buffer *out, const char *key, mt_pairs pairs)
{
    mt_reply_open(out, key, '[');
    for (size_t i = 0; i < pairs.count; i++) {
        mt_reply_open(out, NULL, '{');
        mt_reply_text(out, "key", pairs.items[i].key);
        mt_reply_text(out, "value", pairs.items[i].value);
        mt_reply_close(out, '}');
    }
    mt_reply_close(out, ']');
}

mt_code mt_reply_check(const mt_buffer *out, mt_err *err)
{
    return out->size > MT_MAX_REPLY_SIZE ? mt_fail(err, MT_ETOOLARGE, MT_REPLY_TOO_LARGE)
                                         : mt_buffer_check(out, err);
}
