/* A token that is one of a phrase's terms says where the phrase would start. A row matches if all
 * the terms say so within `slop` places of each other. */
#include "filter/text_match.h"

#include <stdlib.h>

#include "filter/value.h"

typedef struct {
    int64_t start;
    size_t term;
} sighting;

static mt_code keep_terms(mt_tokens tokens, mt_arena *arena, mt_text_match *match, mt_err *err)
{
    match->terms = MT_NEW(arena, mt_match_term, match->count = tokens.count);
    match->values = MT_NEW(arena, mt_value, tokens.count);
    for (size_t i = 0; match->terms && i < tokens.count; i++) {
        mt_analyzed_token token = tokens.items[i];
        match->terms[i] = (mt_match_term){
            {(const uint8_t *)mt_arena_text(arena, token.text), token.text.size}, token.position};
    }
    if (!match->terms || !match->values || arena->failed)
        return mt_out_of_memory(err);
    qsort(match->terms, match->count, sizeof *match->terms, mt_compare_words);
    for (size_t i = 0; i < tokens.count; i++)
        match->values[i] = mt_value_text(match->terms[i].text);
    return MT_OK;
}

mt_code mt_text_match_compile(mt_bytes text, mt_arena *arena, mt_text_match *match, mt_err *err)
{
    if (!mt_text_is_utf8(text))
        return mt_fail(err, MT_EPARAM, "the text to match is not valid UTF-8");
    mt_tokenizer tokenizer = {.analyzer = match->analyzer, .most = MT_MOST_MATCH_TERMS};
    mt_tokens tokens;
    mt_code rc = mt_tokenize(&tokenizer, text, &tokens, err);
    if (rc == MT_ETOOLARGE)
        rc = mt_fail(err, MT_EPARAM, "the text to match has more than %d terms",
                     MT_MOST_MATCH_TERMS);
    if (!rc)
        rc = keep_terms(tokens, arena, match, err);
    mt_tokenizer_free(&tokenizer);
    return rc;
}

/* Gives how many of the terms were seen. */
static size_t sight(const mt_text_match *match, mt_tokens tokens, size_t *counts,
                    mt_buffer *sightings)
{
    const mt_match_term *end = match->terms + match->count;
    size_t seen = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const mt_analyzed_token *token = &tokens.items[i];
        const mt_match_term *term =
            bsearch(&token->text, match->terms, match->count, sizeof *term, mt_compare_words);
        while (term && term > match->terms && mt_bytes_equal(term[-1].text, token->text))
            term--;
        for (; term && term < end && mt_bytes_equal(term->text, token->text); term++) {
            size_t place = (size_t)(term - match->terms);
            seen += counts[place]++ == 0;
            if (match->phrase)
                mt_buffer_add(
                    sightings,
                    &(sighting){(int64_t)token->position - (int64_t)term->position, place},
                    sizeof(sighting));
        }
    }
    return seen;
}

static int compare_sightings(const void *a, const void *b)
{
    return MT_ORDER(((const sighting *)a)->start, ((const sighting *)b)->start);
}

static bool lie_together(const mt_text_match *match, sighting *all, size_t count, size_t *counts)
{
    qsort(all, count, sizeof *all, compare_sightings);
    memset(counts, 0, match->count * sizeof *counts);
    size_t seen = 0;
    for (size_t first = 0, last = 0; last < count && seen < match->count; last++) {
        for (; (uint64_t)(all[last].start - all[first].start) > match->amount; first++)
            seen -= --counts[all[first].term] == 0;
        seen += counts[all[last].term]++ == 0;
    }
    return seen == match->count;
}

mt_code mt_text_matches(const mt_text_match *match, mt_text_matcher *matcher, mt_bytes text,
                        bool *out, mt_err *err)
{
    *out = false;
    if (!match->count)
        return MT_OK;
    mt_tokens tokens;
    matcher->tokenizer.analyzer = match->analyzer;
    MT_TRY(mt_tokenize(&matcher->tokenizer, text, &tokens, err));
    matcher->sightings.size = matcher->counts.size = 0;
    size_t *counts = mt_buffer_extend(&matcher->counts, match->count * sizeof *counts);
    if (!counts)
        return mt_out_of_memory(err);
    size_t seen =
        sight(match, tokens, memset(counts, 0, matcher->counts.size), &matcher->sightings);
    MT_TRY(mt_buffer_check(&matcher->sightings, err));
    *out = match->phrase ? seen == match->count &&
                               lie_together(match, (sighting *)matcher->sightings.data,
                                            matcher->sightings.size / sizeof(sighting), counts)
                         : seen >= match->amount;
    return MT_OK;
}

void mt_text_matcher_free(mt_text_matcher *matcher)
{
    mt_tokenizer_free(&matcher->tokenizer);
    mt_buffer_free(&matcher->sightings);
    mt_buffer_free(&matcher->counts);
}
