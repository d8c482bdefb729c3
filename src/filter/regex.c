#include "filter/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

enum { MOST_STEPS = 1000000, MOST_HEAP_KIB = 64 * 1024 };

struct mt_regex {
    pcre2_code *code;
};

struct mt_regex_matcher {
    pcre2_match_data *data;
    pcre2_match_context *limits;
};

static mt_code refuse(int status, const char *context, mt_err *err)
{
    if (status == PCRE2_ERROR_NOMEMORY || status == PCRE2_ERROR_HEAP_FAILED)
        return mt_out_of_memory(err);
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(status, reason, sizeof reason);
    return mt_fail(err, MT_EPARAM, "%s: %s", context, (const char *)reason);
}

static mt_code compile_translated(mt_bytes pattern, mt_regex *regex, mt_err *err)
{
    /* The anchors behave as RE2's do, and broken UTF-8 in a row is safe and matches nothing. */
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY |
                       PCRE2_ALT_CIRCUMFLEX | PCRE2_NO_AUTO_CAPTURE;
    int status;
    PCRE2_SIZE offset;
    if (!(regex->code = pcre2_compile(pattern.data, pattern.size, options, &status, &offset, NULL)))
        return refuse(status, "invalid regex", err);
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* If it fails, the interpreter runs. */
    return MT_OK;
}

mt_code mt_regex_compile(mt_bytes pattern, mt_regex **out, mt_err *err)
{
    mt_regex *regex = calloc(1, sizeof *regex);
    mt_buffer translated = {0};
    mt_code code;
    *out = NULL;
    if (!regex)
        return mt_out_of_memory(err);
    if ((code = mt_regex_translate(pattern, &translated, err)) ||
        (code = compile_translated(mt_buffer_bytes(&translated), regex, err)))
        mt_regex_free(regex);
    else
        *out = regex;
    mt_buffer_free(&translated);
    return code;
}

void mt_regex_free(mt_regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}

mt_regex_matcher *mt_regex_matcher_new(void)
{
    mt_regex_matcher *matcher = calloc(1, sizeof *matcher);
    if (!matcher || !(matcher->data = pcre2_match_data_create(1, NULL)) ||
        !(matcher->limits = pcre2_match_context_create(NULL))) {
        mt_regex_matcher_free(matcher);
        return NULL;
    }
    pcre2_set_match_limit(matcher->limits, MOST_STEPS);
    pcre2_set_heap_limit(matcher->limits, MOST_HEAP_KIB);
    return matcher;
}

void mt_regex_matcher_free(mt_regex_matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->limits);
    free(matcher);
}

mt_code mt_regex_search(const mt_regex *regex, mt_regex_matcher *matcher, mt_bytes text,
                        bool *found, mt_err *err)
{
    PCRE2_SPTR subject = text.size ? text.data : (PCRE2_SPTR) "";
    int status = pcre2_match(regex->code, subject, text.size, 0, 0, matcher->data, matcher->limits);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) /* The interpreter keeps its stack on the heap. */
        status = pcre2_match(regex->code, subject, text.size, 0, PCRE2_NO_JIT, matcher->data,
                             matcher->limits);
    *found = status >= 0;
    if (*found || status == PCRE2_ERROR_NOMATCH)
        return MT_OK;
    return refuse(status, "the filter's regex backtracks too much on a row", err);
}
