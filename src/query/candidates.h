/* The rows that a selection may hold, as far as keys, statistics and indexes tell. */
#pragma once

#include "query/selection.h"

/* Those of one segment: all of its rows, unless there is a list or a bit set. */
typedef struct {
    uint32_t segment;
    const mt_place_of_row *listed; /* Ascending. */
    size_t listed_count;
    uint64_t *bits;
    bool exact; /* They all pass the filter. */
} mt_candidates;

/* Starts as {0}. Segments without candidates are left out, as far as keys tell. */
typedef struct {
    mt_candidates *items;
    size_t count;
    mt_buffer places;
} mt_candidate_list;

mt_code mt_candidates_find(const mt_selection *selection, mt_arena *arena, mt_candidate_list *out,
                           mt_err *err);
void mt_candidates_free(mt_candidate_list *list);

/* Asks the segment's indexes and statistics, which may read its footers. */
void mt_candidates_narrow(const mt_selection *selection, mt_candidates *candidates);

/* Moves *start and *end toward the candidates between them, by whole words. False if there are
 * none. */
bool mt_candidates_trim(const mt_candidates *candidates, size_t *start, size_t *end);

/* Clears the other rows in `words` of bits, which start at row `first`. */
void mt_candidates_keep(const mt_candidates *candidates, size_t first, size_t words,
                        uint64_t *bits);
