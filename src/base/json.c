#include "base/json.h"

#include <ctype.h>
#include <limits.h>

#include "base/c_locale.h"
#include "base/json_string.h"
#include "base/text.h"

/* json-c takes up to hundreds of times the size of the text, outside any arena. */
enum { VALUE_COST = 128, LIST_COST = 512, OBJECT_COST = 1024, LONGEST_STRING = 128 << 20 };
static const size_t MOST_COST = (size_t)2 << 30;

static bool overflows(mt_bytes number)
{
    bool negative = number.data[0] == '-';
    mt_bytes limit = mt_text(negative ? "-9223372036854775808" : "18446744073709551615");
    if (number.size < limit.size)
        return false;
    for (size_t i = negative; i < number.size; i++)
        if (!isdigit(number.data[i]))
            return false;
    return number.size > limit.size || mt_bytes_compare(number, limit) > 0;
}

/* Names what people often leave in JSON. The text itself is not quoted: it may hold a secret. */
static mt_code fail_at(mt_bytes text, size_t at, const char *cause, mt_err *err)
{
    at = MT_MIN(at, text.size - 1);
    size_t line = 1, column = 1;
    for (size_t i = 0; i < at; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + ((text.data[i] & 0xc0) != 0x80);
    }
    uint8_t c = text.data[at];
    mt_bytes before = mt_text_trim((mt_bytes){text.data, at});
    if (c == '`')
        cause = "it has a Markdown fence (```)";
    else if (c == '/' || c == '#')
        cause = "JSON has no comments";
    else if (c == '\'')
        cause = "JSON's strings take double quotes";
    else if ((c == ']' || c == '}') && before.size && before.data[before.size - 1] == ',')
        cause = "JSON allows no comma before a closing bracket";
    return mt_fail(err, MT_ECORRUPT, "invalid JSON at line %zu, column %zu: %s", line, column,
                   cause);
}

/* If json-c would clamp any integer, copies the text with ".0" after each of those. */
static mt_code screen(mt_bytes text, mt_buffer *out, mt_err *err)
{
    size_t copied = 0, cost = text.size;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (c == '"') {
            size_t first = i + 1;
            if ((i = mt_json_string_end(text, i, &(bool){0})) - first > LONGEST_STRING)
                return mt_fail(err, MT_ETOOLARGE, "a string in the JSON is longer than 128 MiB");
        } else if (c == ',' || c == '[' || c == '{') {
            cost += c == ',' ? VALUE_COST : c == '[' ? LIST_COST : OBJECT_COST;
            if (cost > MOST_COST)
                return mt_fail(
                    err, MT_ETOOLARGE,
                    "the JSON holds too many values: parsing it would take more than 2 GiB");
        } else if (c == 'N' || c == 'I') {
            return fail_at(text, i, "unexpected character; JSON has no NaN, Infinity or None", err);
        } else if (strchr("i'`/#", c)) { /* NUL too. */
            return fail_at(text, i, "unexpected character", err);
        } else if (c == '-' || isdigit(c)) {
            size_t start = i;
            while (i + 1 < text.size && text.data[i + 1] &&
                   strchr("0123456789.eE+-", text.data[i + 1]))
                i++;
            if (overflows((mt_bytes){text.data + start, i + 1 - start})) {
                mt_buffer_add(out, text.data + copied, i + 1 - copied);
                mt_buffer_add(out, ".0", 2);
                copied = i + 1;
            }
        }
    }
    if (copied)
        mt_buffer_add(out, text.data + copied, text.size - copied);
    return mt_buffer_check(out, err);
}

static mt_code parse_screened(json_tokener *tokener, mt_bytes text, json_object **out, mt_err *err)
{
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    *out = json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size);
    size_t end = json_tokener_get_parse_end(tokener);
    if (json_tokener_get_error(tokener) == json_tokener_continue) /* A final number is complete. */
        *out = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    if (error != json_tokener_success)
        return fail_at(text, end,
                       end >= text.size ? "it is cut short" : json_tokener_error_desc(error), err);
    if (end < text.size) /* json-c 0.16 then gives what it has, as a success. */
        return mt_out_of_memory(err);
    if (!mt_text_is_utf8(text)) /* json-c lets surrogates and overlong forms pass. */
        return mt_fail(err, MT_ECORRUPT, "invalid JSON: it is not UTF-8");
    return MT_OK;
}

mt_code mt_json_parse(mt_bytes text, json_object **out, mt_err *err)
{
    *out = NULL;
    if (text.size == 0)
        return mt_fail(err, MT_ECORRUPT, "invalid JSON: it is empty");
    if (text.size > INT_MAX / 2)
        return mt_fail(err, MT_ETOOLARGE, "JSON of more than 1 GiB");

    mt_buffer screened = {0};
    json_tokener *tokener = json_tokener_new_ex(MT_JSON_MAX_DEPTH);
    mt_code rc = tokener ? screen(text, &screened, err) : mt_out_of_memory(err);
    if (!rc)
        rc = parse_screened(tokener, screened.size ? mt_buffer_bytes(&screened) : text, out, err);
    if (rc) {
        json_object_put(*out);
        *out = NULL;
    }
    if (tokener)
        json_tokener_free(tokener);
    mt_buffer_free(&screened);
    return rc;
}

mt_code mt_json_validate(mt_bytes text, bool *valid, mt_err *err)
{
    json_object *json;
    mt_code rc = mt_json_parse(text, &json, err);
    json_object_put(json);
    *valid = !rc;
    return rc == MT_ECORRUPT ? MT_OK : rc;
}

mt_code mt_json_parse_argument(mt_bytes text, const char *what, json_object **out, mt_err *err)
{
    mt_code rc = mt_json_parse(text, out, err);
    return rc ? mt_fail(err, rc == MT_ECORRUPT ? MT_EPARAM : rc, "%s: %s", what, err->message)
              : MT_OK;
}

const char *mt_json_print(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

void mt_json_quote(mt_bytes text, mt_buffer *out)
{
    json_object *string =
        text.size > INT_MAX
            ? NULL
            : json_object_new_string_len(text.size ? (const char *)text.data : "", (int)text.size);
    const char *quoted = string ? mt_json_print(string) : NULL;
    if (quoted)
        mt_buffer_add(out, quoted, strlen(quoted));
    out->failed |= !quoted;
    json_object_put(string);
}

static bool same_key(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_-");
        b += strspn(b, "_-");
        if (mt_tolower((unsigned char)*a) != mt_tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

json_object *mt_json_member(json_object *object, const char *key)
{
    if (!json_object_is_type(object, json_type_object))
        return NULL;
    json_object_iter member;
    json_object_object_foreachC (object, member) {
        if (same_key(member.key, key))
            return member.val;
    }
    return NULL;
}

static const char *digits(json_object *value)
{
    bool plain_string = json_object_is_type(value, json_type_string) &&
                        strlen(json_object_get_string(value)) == mt_json_text(value).size;
    return plain_string || json_object_is_type(value, json_type_int) ? json_object_get_string(value)
                                                                     : NULL;
}

bool mt_json_int64(json_object *value, int64_t *out)
{
    return mt_parse_int64(digits(value), out);
}

bool mt_json_uint64(json_object *value, uint64_t *out)
{
    return mt_parse_uint64(digits(value), out);
}

mt_bytes mt_json_text(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return (mt_bytes){0};
    return (mt_bytes){(const uint8_t *)json_object_get_string(value),
                      (size_t)json_object_get_string_len(value)};
}
