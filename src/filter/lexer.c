#include "filter/lexer.h"

#include <math.h>
#include <utf8proc.h>

typedef struct {
    const char *text;
    mt_token_kind kind;
    mt_binding binding;
    unsigned detail;
} spelling;

/* Each comes before any that is its prefix. */
static const spelling SYMBOLS[] = {
    {",", MT_TOKEN_COMMA, MT_BINDS_NOTHING, 0},
    {"(", MT_TOKEN_OPEN, MT_BINDS_NOTHING, 0},
    {")", MT_TOKEN_CLOSE, MT_BINDS_NOTHING, 0},
    {"[", MT_TOKEN_OPEN_LIST, MT_BINDS_NOTHING, 0},
    {"]", MT_TOKEN_CLOSE_LIST, MT_BINDS_NOTHING, 0},
    {"{", MT_TOKEN_OPEN_TEMPLATE, MT_BINDS_NOTHING, 0},
    {"}", MT_TOKEN_CLOSE_TEMPLATE, MT_BINDS_NOTHING, 0},
    {"==", MT_TOKEN_COMPARISON, MT_BINDS_EQUALITY, MT_EQUAL},
    {"!=", MT_TOKEN_COMPARISON, MT_BINDS_EQUALITY, MT_UNEQUAL},
    {"=~", MT_TOKEN_MATCHES, MT_BINDS_PATTERN, 0},
    {"!~", MT_TOKEN_NOT_MATCHES, MT_BINDS_PATTERN, 0},
    {"&&", MT_TOKEN_AND, MT_BINDS_AND, 0},
    {"||", MT_TOKEN_OR, MT_BINDS_OR, 0},
    {"**", MT_TOKEN_ARITHMETIC, MT_BINDS_POWER, MT_OP_POWER},
    {"<<", MT_TOKEN_ARITHMETIC, MT_BINDS_SHIFT, MT_OP_SHIFT_LEFT},
    {">>", MT_TOKEN_ARITHMETIC, MT_BINDS_SHIFT, MT_OP_SHIFT_RIGHT},
    {"<=", MT_TOKEN_COMPARISON, MT_BINDS_ORDER, MT_LESS | MT_EQUAL},
    {">=", MT_TOKEN_COMPARISON, MT_BINDS_ORDER, MT_GREATER | MT_EQUAL},
    {"<", MT_TOKEN_COMPARISON, MT_BINDS_ORDER, MT_LESS},
    {">", MT_TOKEN_COMPARISON, MT_BINDS_ORDER, MT_GREATER},
    {"+", MT_TOKEN_ARITHMETIC, MT_BINDS_SUM, MT_OP_ADD},
    {"-", MT_TOKEN_ARITHMETIC, MT_BINDS_SUM, MT_OP_SUBTRACT},
    {"*", MT_TOKEN_ARITHMETIC, MT_BINDS_PRODUCT, MT_OP_MULTIPLY},
    {"/", MT_TOKEN_ARITHMETIC, MT_BINDS_PRODUCT, MT_OP_DIVIDE},
    {"%", MT_TOKEN_ARITHMETIC, MT_BINDS_PRODUCT, MT_OP_MODULO},
    {"&", MT_TOKEN_ARITHMETIC, MT_BINDS_BIT_AND, MT_OP_BIT_AND},
    {"^", MT_TOKEN_ARITHMETIC, MT_BINDS_BIT_XOR, MT_OP_BIT_XOR},
    {"|", MT_TOKEN_ARITHMETIC, MT_BINDS_BIT_OR, MT_OP_BIT_OR},
    {"~", MT_TOKEN_COMPLEMENT, MT_BINDS_NOTHING, 0},
    {"!", MT_TOKEN_NOT, MT_BINDS_IN, 0},
};

static const spelling KEYWORDS[] = {
    {"and", MT_TOKEN_AND, MT_BINDS_AND, 0},
    {"or", MT_TOKEN_OR, MT_BINDS_OR, 0},
    {"not", MT_TOKEN_NOT, MT_BINDS_IN, 0}, /* After an operand it starts "not in". */
    {"in", MT_TOKEN_IN, MT_BINDS_IN, 0},
    {"like", MT_TOKEN_LIKE, MT_BINDS_PATTERN, 0},
    {"exists", MT_TOKEN_EXISTS, MT_BINDS_NOTHING, 0},
    {"is null", MT_TOKEN_IS_NULL, MT_BINDS_NULL_TEST, 0},
    {"is not null", MT_TOKEN_IS_NOT_NULL, MT_BINDS_NULL_TEST, 0},
    {"true", MT_TOKEN_TRUE, MT_BINDS_NOTHING, 0},
    {"True", MT_TOKEN_TRUE, MT_BINDS_NOTHING, 0},
    {"false", MT_TOKEN_FALSE, MT_BINDS_NOTHING, 0},
    {"False", MT_TOKEN_FALSE, MT_BINDS_NOTHING, 0},
};

/* 0 past the end. */
static uint8_t byte_at(mt_bytes text, size_t i)
{
    return i < text.size ? text.data[i] : 0;
}

static bool is_digit(uint8_t character)
{
    return character >= '0' && character <= '9';
}

static bool is_in_name(uint8_t character)
{
    return is_digit(character) || character == '_' ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

static bool is_quote(uint8_t character)
{
    return character == '"' || character == '\'';
}

static bool has_prefix(mt_bytes number, char letter)
{
    return byte_at(number, 0) == '0' && (byte_at(number, 1) | 0x20) == letter;
}

bool mt_is_keyword(mt_bytes text, const char *word)
{
    bool lower = true, upper = true;
    size_t i = 0;
    for (; word[i] && (lower || upper); i++) {
        lower &= byte_at(text, i) == (uint8_t)word[i];
        upper &= byte_at(text, i) == (word[i] >= 'a' ? word[i] - 'a' + 'A' : word[i]);
    }
    return (lower || upper) && i == text.size;
}

static void spell(const spelling *as, mt_token *token)
{
    *token = (mt_token){as->kind, as->binding, as->detail, {token->text.data, strlen(as->text)}};
}

/* Takes in letters too, so that "1x" is one bad number rather than two tokens. */
static void scan_number(mt_bytes rest, mt_token *token)
{
    uint8_t exponent = has_prefix(rest, 'x') ? 'p' : 'e';
    size_t size = 1;
    for (;; size++) {
        uint8_t next = byte_at(rest, size);
        bool sign = (next == '+' || next == '-') && (rest.data[size - 1] | 0x20) == exponent;
        if (!is_in_name(next) && next != '.' && !sign)
            break;
    }
    token->kind = MT_TOKEN_NUMBER;
    token->text.size = size;
}

static mt_code scan_string(mt_bytes rest, mt_token *token, mt_err *err)
{
    size_t open = !is_quote(rest.data[0]);
    bool escaped = false;
    for (size_t i = open + 1; i < rest.size && rest.data[i] != '\n' && rest.data[i] != '\r'; i++) {
        if (!escaped && rest.data[i] == rest.data[open]) {
            token->kind = MT_TOKEN_STRING;
            token->text.size = i + 1;
            return MT_OK;
        }
        escaped = !escaped && rest.data[i] == '\\';
    }
    return mt_fail(err, MT_EPARAM, "the string does not end on its line");
}

static void scan_word(mt_bytes rest, mt_token *token)
{
    for (size_t i = 0; i < MT_COUNT(KEYWORDS); i++) {
        size_t size = strlen(KEYWORDS[i].text);
        if (size <= rest.size && !is_in_name(byte_at(rest, size)) &&
            mt_is_keyword((mt_bytes){rest.data, size}, KEYWORDS[i].text)) {
            spell(&KEYWORDS[i], token);
            return;
        }
    }
    token->kind = MT_TOKEN_NAME;
    token->text.size = 1;
    while (is_in_name(byte_at(rest, token->text.size)))
        token->text.size++;
}

static mt_code scan_symbol(mt_bytes rest, mt_token *token, mt_err *err)
{
    for (size_t i = 0; i < MT_COUNT(SYMBOLS); i++) {
        const uint8_t *text = (const uint8_t *)SYMBOLS[i].text;
        if (rest.data[0] == text[0] && (!text[1] || byte_at(rest, 1) == text[1])) {
            spell(&SYMBOLS[i], token);
            return MT_OK;
        }
    }
    return mt_fail(err, MT_EPARAM, "%s",
                   rest.data[0] == '=' ? "equality is written ==" : "unexpected character");
}

mt_code mt_token_next(mt_bytes *rest, mt_token *out, mt_err *err)
{
    uint8_t first;
    while ((first = byte_at(*rest, 0)) == ' ' || first == '\t' || first == '\n' || first == '\r')
        *rest = (mt_bytes){rest->data + 1, rest->size - 1};
    *out = (mt_token){.kind = MT_TOKEN_END, .text = {rest->data, 0}};
    if (!rest->size)
        return MT_OK;

    uint8_t second = byte_at(*rest, 1);
    if (is_digit(first) || (first == '.' && is_digit(second)))
        scan_number(*rest, out);
    else if (is_quote(first) || ((first == 'r' || first == 'R') && is_quote(second)))
        MT_TRY(scan_string(*rest, out, err));
    else if (is_in_name(first) || first == '$')
        scan_word(*rest, out);
    else
        MT_TRY(scan_symbol(*rest, out, err));
    *rest = (mt_bytes){rest->data + out->text.size, rest->size - out->text.size};
    return MT_OK;
}

static mt_code bad_number(mt_bytes token, mt_err *err)
{
    return mt_fail(err, MT_EPARAM, "%.*s is not a number", MT_QUOTE(token));
}

static mt_code read_integer(mt_bytes token, bool negated, mt_value *out, mt_err *err)
{
    unsigned base = has_prefix(token, 'x')   ? 16
                    : has_prefix(token, 'b') ? 2
                    : token.data[0] == '0'   ? 8
                                             : 10;
    size_t first = base == 16 || base == 2 ? 2 : 0;
    uint64_t magnitude = 0;
    if (first == token.size)
        return bad_number(token, err);
    for (size_t i = first; i < token.size; i++) {
        unsigned digit = mt_digit_value(token.data[i]);
        if (digit >= base)
            return bad_number(token, err);
        if (__builtin_mul_overflow(magnitude, base, &magnitude) ||
            __builtin_add_overflow(magnitude, digit, &magnitude) ||
            magnitude > (uint64_t)INT64_MAX + negated)
            return mt_fail(err, MT_EPARAM, "%.*s overflows Int64", MT_QUOTE(token));
    }
    *out = mt_value_int((int64_t)(negated ? 0 - magnitude : magnitude));
    return MT_OK;
}

mt_code mt_literal_number(mt_bytes token, bool negated, mt_buffer *scratch, mt_value *out,
                          mt_err *err)
{
    bool hexadecimal = has_prefix(token, 'x'), is_real = false;
    for (size_t i = 0; i < token.size; i++)
        is_real |= hexadecimal ? (token.data[i] | 0x20) == 'p'
                               : (token.data[i] | 0x20) == 'e' || token.data[i] == '.';
    if (!is_real)
        return read_integer(token, negated, out, err);
    double real;
    if (!mt_real_parse(token, scratch, &real))
        return scratch->failed ? mt_out_of_memory(err) : bad_number(token, err);
    if (isinf(real))
        return mt_fail(err, MT_EPARAM, "%.*s overflows Double", MT_QUOTE(token));
    *out = mt_value_real(negated ? -real : real);
    return MT_OK;
}

/* *at is just past a backslash. Returns how many bytes it wrote, or 0 for a bad escape. */
static size_t undo_escape(mt_bytes body, size_t *at, bool regex, uint8_t *out)
{
    static const char LETTERS[] = "abfnrtv", CONTROLS[] = "\a\b\f\n\r\t\v";
    uint8_t letter = body.data[(*at)++];
    uint32_t code;
    if (letter == 'u' || letter == 'U') {
        if (!mt_digits_take(body, at, letter == 'u' ? 4 : 8, 16, &code) || code > 0x10ffff ||
            !utf8proc_codepoint_valid((utf8proc_int32_t)code))
            return 0;
        return (size_t)utf8proc_encode_char((utf8proc_int32_t)code, out);
    }
    const char *control = letter ? strchr(LETTERS, letter) : NULL;
    if (letter == '\\' || is_quote(letter)) {
        code = letter;
    } else if (regex) {
        code = '\\';
        --*at;
    } else if (control) {
        code = (uint8_t)CONTROLS[control - LETTERS];
    } else if (letter == 'x') {
        if (!mt_digits_take(body, at, 2, 16, &code))
            return 0;
    } else {
        --*at;
        if (!mt_digits_take(body, at, 3, 8, &code) || code > UINT8_MAX)
            return 0;
    }
    *out = (uint8_t)code;
    return 1;
}

mt_code mt_literal_string(mt_bytes token, bool regex, mt_arena *arena, mt_value *out, mt_err *err)
{
    bool raw = !is_quote(token.data[0]);
    mt_bytes body = {token.data + raw + 1, token.size - raw - 2};
    uint8_t *text = MT_NEW(arena, uint8_t, body.size + 1);
    if (!text)
        return mt_out_of_memory(err);
    size_t size = 0;
    for (size_t at = 0; at < body.size;) {
        size_t start = at++, written = 1;
        if (raw || body.data[start] != '\\')
            text[size] = body.data[start];
        else if (!(written = undo_escape(body, &at, regex, text + size)))
            return mt_fail(err, MT_EPARAM, "invalid escape %.2s", (const char *)body.data + start);
        size += written;
    }
    *out = mt_value_text((mt_bytes){text, size});
    return MT_OK;
}
