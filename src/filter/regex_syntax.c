/* Reads RE2's syntax and writes PCRE2's. Only what is recognised is passed on, so PCRE2's
 * backreferences, lookaround, recursion and verbs are out of reach. */
#include "filter/regex.h"
#include "filter/value.h"

enum { MOST_REPEATS = 1000, DEEPEST_GROUP = 200 };

typedef struct {
    mt_bytes pattern;
    size_t at;
    mt_buffer *out;
    const char *problem; /* Sticks, and ends the reading. */
} translator;

/* 0 past the end. */
static uint8_t peek(const translator *t, size_t ahead)
{
    return t->at + ahead < t->pattern.size ? t->pattern.data[t->at + ahead] : 0;
}

static bool has_more(const translator *t)
{
    return !t->problem && t->at < t->pattern.size;
}

static bool is_one_of(uint8_t character, const char *set)
{
    return character && strchr(set, character);
}

static bool is_alphanumeric(uint8_t character)
{
    return mt_digit_value(character) < 10 ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* How many letters, digits and underscores there are from `ahead` on. */
static size_t word_size(const translator *t, size_t ahead)
{
    size_t size = 0;
    while (is_alphanumeric(peek(t, ahead + size)) || peek(t, ahead + size) == '_')
        size++;
    return size;
}

static void copy(translator *t, size_t count)
{
    mt_buffer_add(t->out, t->pattern.data + t->at, count);
    t->at += count;
}

static void replace(translator *t, size_t count, const char *text)
{
    mt_buffer_add(t->out, text, strlen(text));
    t->at += count;
}

static void copy_literal(translator *t)
{
    uint8_t first = peek(t, 0);
    if (first < 0x80 && !is_alphanumeric(first))
        mt_buffer_add_byte(t->out, '\\');
    copy(t, 1);
    while ((peek(t, 0) & 0xc0) == 0x80)
        copy(t, 1);
}

/* \pL or \p{Greek}. To PCRE2 a bare script also covers characters that it shares with others. */
static void translate_property(translator *t)
{
    if (is_one_of(peek(t, 2), "CLMNPSZ")) {
        copy(t, 3);
        return;
    }
    size_t start = peek(t, 3) == '^' ? 4 : 3, size = word_size(t, start);
    uint8_t initial = peek(t, start);
    if (peek(t, 2) != '{' || peek(t, start + size) != '}' || initial < 'A' || initial > 'Z') {
        t->problem = "invalid character class";
        return;
    }
    copy(t, start);
    bool category = size <= 2 && is_one_of(initial, "CLMNPSZ");
    if (!category && !mt_bytes_equal((mt_bytes){t->pattern.data + t->at, size}, mt_text("Any")))
        replace(t, 0, "sc:");
    copy(t, size + 1);
}

/* An escape that stands for many characters, if one is next. RE2's \s has no vertical tab. */
static bool translate_class_escape(translator *t, bool in_class)
{
    uint8_t letter = peek(t, 1);
    if (peek(t, 0) != '\\' || !is_one_of(letter, "dDwWsSpP"))
        return false;
    if (letter == 's')
        replace(t, 2, in_class ? "\\t\\n\\f\\r " : "[\\t\\n\\f\\r ]");
    else if (letter == 'S')
        replace(t, 2, in_class ? "\\x0b\\S" : "[\\x0b\\S]");
    else if (letter == 'p' || letter == 'P')
        translate_property(t);
    else
        copy(t, 2);
    return true;
}

static void translate_hexadecimal(translator *t)
{
    size_t braces = peek(t, 2) == '{', digits = 0;
    while (mt_digit_value(peek(t, 2 + braces + digits)) < 16)
        digits++;
    if (braces ? digits && peek(t, 3 + digits) == '}' : digits >= 2)
        copy(t, braces ? 4 + digits : 4);
    else
        t->problem = "invalid escape";
}

static void translate_octal(translator *t)
{
    size_t digits = 0;
    while (digits < 3 && mt_digit_value(peek(t, 1 + digits)) < 8)
        digits++;
    if (digits < 2 && peek(t, 1) != '0') {
        t->problem = "backreferences are not supported";
        return;
    }
    replace(t, 1, "\\o{");
    copy(t, digits);
    replace(t, 0, "}");
}

/* One character, written plainly or as an escape. */
static void translate_character(translator *t)
{
    uint8_t letter = peek(t, 1);
    if (peek(t, 0) != '\\')
        copy_literal(t);
    else if (letter == 'x')
        translate_hexadecimal(t);
    else if (mt_digit_value(letter) < 10)
        translate_octal(t);
    else if (letter == 'v')
        replace(t, 2, "\\x0b");
    else if (is_one_of(letter, "afnrt") || (letter && letter < 0x80 && !is_alphanumeric(letter)))
        copy(t, 2);
    else
        t->problem = "invalid escape";
}

/* [:alpha:], if one is next. */
static bool translate_named_class(translator *t)
{
    size_t start = peek(t, 2) == '^' ? 3 : 2, end = start + word_size(t, start);
    if (peek(t, 0) != '[' || peek(t, 1) != ':' || peek(t, end) != ':' || peek(t, end + 1) != ']')
        return false;
    copy(t, end + 2);
    return true;
}

static void translate_class(translator *t)
{
    copy(t, peek(t, 1) == '^' ? 2 : 1);
    for (bool first = true; has_more(t) && (first || peek(t, 0) != ']'); first = false) {
        if (translate_named_class(t) || translate_class_escape(t, true))
            continue;
        translate_character(t);
        if (peek(t, 0) == '-' && peek(t, 1) && peek(t, 1) != ']') {
            copy(t, 1);
            translate_character(t);
        }
    }
    if (has_more(t))
        copy(t, 1);
    else if (!t->problem)
        t->problem = "missing ]";
}

static void translate_quotation(translator *t)
{
    t->at += 2;
    while (has_more(t) && (peek(t, 0) != '\\' || peek(t, 1) != 'E'))
        copy_literal(t);
    if (has_more(t))
        t->at += 2;
}

/* Returns whether a group was opened: (?i) only sets flags. */
static bool translate_opening(translator *t)
{
    if (peek(t, 1) != '?') {
        replace(t, 1, "(?:");
        return true;
    }
    size_t name = peek(t, 2) == 'P' ? 4 : 3, name_size = word_size(t, name);
    if (peek(t, name - 1) == '<' && name_size && peek(t, name + name_size) == '>') {
        replace(t, name + name_size + 1, "(?:");
        return true;
    }
    size_t end = 2;
    while (is_one_of(peek(t, end), "imsU-"))
        end++;
    uint8_t last = peek(t, end);
    if (is_one_of(last, ":)") && peek(t, end - 1) != '-')
        copy(t, end + 1);
    else
        t->problem = "lookaround and other (? forms that RE2 lacks are not supported";
    return last == ':';
}

static size_t scan_count(const translator *t, size_t *ahead)
{
    size_t count = 0;
    for (; mt_digit_value(peek(t, *ahead)) < 10; ++*ahead)
        count = MT_MIN(count * 10 + mt_digit_value(peek(t, *ahead)), MOST_REPEATS + 1);
    return count;
}

/* The size of the repetition that is next, or 0. *times is the largest count that it names. */
static size_t scan_repetition(const translator *t, size_t *times)
{
    size_t size = 1;
    *times = 1;
    if (peek(t, 0) == '{') {
        size_t least = scan_count(t, &size), most = 0;
        if (size > 1 && peek(t, size) == ',') {
            size++;
            most = scan_count(t, &size);
        }
        if (size == 1 || peek(t, size++) != '}')
            return 0;
        *times = MT_MAX(MT_MAX(least, most), 1);
    } else if (!is_one_of(peek(t, 0), "*+?")) {
        return 0;
    }
    return size + (peek(t, size) == '?');
}

static void translate_atom(translator *t)
{
    if (peek(t, 0) == '[')
        translate_class(t);
    else if (is_one_of(peek(t, 0), ".^$|"))
        copy(t, 1);
    else if (peek(t, 0) == '\\' && is_one_of(peek(t, 1), "bBAz"))
        copy(t, 2);
    else if (peek(t, 0) == '\\' && peek(t, 1) == 'Q')
        translate_quotation(t);
    else if (!translate_class_escape(t, false))
        translate_character(t);
}

/* Reads up to a closing bracket. Returns the largest product of nested counts, which RE2 limits. */
static size_t translate_group(translator *t, int depth)
{
    size_t largest = 1, last = 0; /* `last` is 0 where there is nothing to repeat. */
    while (has_more(t) && peek(t, 0) != ')') {
        size_t times, size = scan_repetition(t, &times);
        if (size) {
            if (!last || last * times > MOST_REPEATS)
                t->problem = last ? "repeats more than 1000 times" : "bad repetition operator";
            largest = MT_MAX(largest, last * times);
            last = 0;
            copy(t, size);
        } else if (peek(t, 0) != '(') {
            size_t written = t->out->size;
            translate_atom(t);
            if (t->out->size > written) /* An empty \Q\E is nothing. */
                last = 1;
        } else if (depth == DEEPEST_GROUP) {
            t->problem = "groups nest more than 200 deep";
        } else if (translate_opening(t)) {
            last = translate_group(t, depth + 1);
            largest = MT_MAX(largest, last);
            if (has_more(t))
                copy(t, 1);
        }
    }
    return largest;
}

mt_code mt_regex_translate(mt_bytes pattern, mt_buffer *out, mt_err *err)
{
    translator t = {.pattern = pattern, .out = out};
    replace(&t, 0, "(*LF)");
    translate_group(&t, 0);
    if (has_more(&t))
        t.problem = "unexpected )";
    MT_TRY(mt_buffer_check(out, err));
    return t.problem ? mt_fail(err, MT_EPARAM, "invalid regex: %s", t.problem) : MT_OK;
}
