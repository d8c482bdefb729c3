/* What a filter tells of the rows that it can match, for statistics and indexes to rule others out
 * before any is read. Unless they are exact, the filter still runs on the rest. */
#pragma once

#include "filter/accessor.h"
#include "filter/filter.h"
#include "model/geometry.h"

typedef struct {
    mt_value value; /* Null for no bound. */
    bool inclusive;
} mt_bound;

/* Something that holds for a row's value if one of the filter's tests does. */
typedef struct {
    const mt_accessor *of;
    enum {
        MT_CLUE_RANGE,
        MT_CLUE_ONE_OF,
        MT_CLUE_HAS_ONE_OF, /* It is a list with such an element. */
        MT_CLUE_HAS_A_TERM, /* Its analyzer makes such a token of it. */
        MT_CLUE_PREFIX,
        MT_CLUE_SUBSTRING,
        MT_CLUE_MEETS_BOX,
        MT_CLUE_MEETS_LATITUDES, /* The same, unless it lies beyond the poles. */
    } kind;
    union {
        struct {
            mt_bound low, high;
        };
        struct {
            const mt_value *values;
            size_t count;
        };
        mt_bytes text;
        mt_box box;
    };
} mt_clue;

typedef struct {
    uint64_t *rows; /* A bit set from malloc, or NULL for all rows. */
    bool exact;     /* Each of them does fit. */
} mt_suspects;

/* Gives every row that may fit the clue. */
typedef mt_suspects mt_clue_reader(void *context, const mt_clue *clue);

/* Gives the same for the whole filter. */
mt_suspects mt_filter_suspects(const mt_filter *filter, size_t rows, mt_clue_reader *reader,
                               void *context);

/* False if no value from min to max fits the clue. */
bool mt_clue_admits(const mt_clue *clue, const mt_value *min, const mt_value *max);

/* Frees the rows of one of them. */
mt_suspects mt_suspects_intersect(mt_suspects a, mt_suspects b, size_t rows);
