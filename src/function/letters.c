/* Some marks and symbols are alphabetic too, such as the vowel signs of Indic scripts. utf8proc
 * does not know which, so PCRE2 is asked once. */
#include "function/letters.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>
#include <utf8proc.h>

#include "base/bitset.h"

enum { FIRST_PLANES = 0x20000 }; /* No later one has such a character. */

static uint64_t alphabetic[FIRST_PLANES / 64];
static bool known;

static bool may_be_alphabetic(utf8proc_category_t category)
{
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
           category == UTF8PROC_CATEGORY_SO;
}

static void ask_once(void)
{
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR) "\\p{Alphabetic}", PCRE2_ZERO_TERMINATED,
                                        PCRE2_UTF, &(int){0}, &(PCRE2_SIZE){0}, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    known = pattern && match;
    for (int32_t character = 0; known && character < FIRST_PLANES; character++) {
        uint8_t bytes[4];
        if (may_be_alphabetic(utf8proc_category(character)) &&
            pcre2_match(pattern, bytes, (size_t)utf8proc_encode_char(character, bytes), 0, 0, match,
                        NULL) > 0)
            mt_bits_set(alphabetic, (size_t)character);
    }
    pcre2_match_data_free(match);
    pcre2_code_free(pattern);
}

mt_code mt_letters_prepare(mt_err *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_once);
    return known ? MT_OK : mt_fail(err, MT_EINTERNAL, "analyzers need PCRE2 10.40 or later");
}

bool mt_is_alphanumeric(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
           (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) ||
           (character < FIRST_PLANES && mt_bits_get(alphabetic, (size_t)character));
}
