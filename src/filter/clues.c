#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "filter/tree.h"

/* Longer lists would take about as long to hold against bounds as the rows do to read. */
enum { MOST_BOUNDED_VALUES = 256 };

/* Less than any degree that st_dwithin measures with. */
static const double SHORTEST_DEGREE_METRES = 78000;

typedef struct {
    size_t rows;
    mt_clue_reader *read;
    void *context;
} inquiry;

uint64_t *mt_candidates_intersect(uint64_t *a, uint64_t *b, size_t rows)
{
    if (!a || !b)
        return a ? a : b;
    for (size_t i = 0; i < mt_bits_words(rows); i++)
        a[i] &= b[i];
    free(b);
    return a;
}

static uint64_t *follow_pattern(const inquiry *in, const mt_like *like, mt_clue clue)
{
    clue.kind = MT_CLUE_PREFIX;
    clue.text = mt_like_prefix(like);
    uint64_t *rows = clue.text.size ? in->read(in->context, &clue) : NULL;
    clue.kind = MT_CLUE_SUBSTRING;
    for (size_t place = 0; (clue.text = mt_like_next_literal(like, &place)).size;)
        rows = mt_candidates_intersect(rows, in->read(in->context, &clue), in->rows);
    return rows;
}

static uint64_t *follow_shape(const inquiry *in, const mt_spatial_test *test, mt_clue clue)
{
    if (test->relation == MT_SPATIAL_VALID)
        return NULL;
    clue.kind = MT_CLUE_MEETS_BOX;
    clue.box = mt_geometry_box(test->wkb);
    if (test->relation == MT_SPATIAL_NEAR) {
        float south = clue.box.low[1], north = clue.box.high[1];
        float reach = (float)(test->metres / SHORTEST_DEGREE_METRES) + 1e-4F;
        if (!(south >= -90 && north <= 90))
            return NULL;
        clue.kind = MT_CLUE_MEETS_LATITUDES;
        clue.box = (mt_box){{-INFINITY, south - reach}, {INFINITY, north + reach}};
    }
    return in->read(in->context, &clue);
}

static uint64_t *follow_test(const inquiry *in, const mt_node *test)
{
    mt_clue clue = {.of = &test->subject.accessor};
    switch (test->kind) {
    case MT_NODE_LIKE: return follow_pattern(in, test->like, clue);
    case MT_NODE_SPATIAL: return follow_shape(in, &test->spatial, clue);
    case MT_NODE_RANGE:
        clue.low = test->range.low;
        clue.high = test->range.high;
        return in->read(in->context, &clue);
    case MT_NODE_MEMBER:
    case MT_NODE_CONTAINS_ANY:
        clue.kind = test->kind == MT_NODE_MEMBER ? MT_CLUE_ONE_OF : MT_CLUE_HAS_ONE_OF;
        clue.values = test->set.items;
        clue.count = test->set.count;
        return in->read(in->context, &clue);
    case MT_NODE_CONTAINS_ALL: {
        uint64_t *rows = NULL;
        clue.kind = MT_CLUE_HAS_ONE_OF;
        for (size_t i = 0; i < MT_MIN(test->set.count, (size_t)MOST_BOUNDED_VALUES); i++) {
            clue.values = &test->set.items[i];
            clue.count = 1;
            rows = mt_candidates_intersect(rows, in->read(in->context, &clue), in->rows);
        }
        return rows;
    }
    default: return NULL;
    }
}

/* The rows for which the node may be `truth`. */
static uint64_t *follow(const inquiry *in, const mt_node *node, bool truth)
{
    truth ^= node->negated;
    if (node->kind != MT_NODE_AND && node->kind != MT_NODE_OR)
        return truth && !node->subject.step ? follow_test(in, node) : NULL;
    uint64_t *rows = NULL;
    for (const mt_node *child = node->children.first; child; child = child->next) {
        uint64_t *more = follow(in, child, truth);
        if ((node->kind == MT_NODE_AND) == truth) {
            rows = mt_candidates_intersect(rows, more, in->rows);
            continue;
        }
        for (size_t i = 0; rows && more && i < mt_bits_words(in->rows); i++)
            more[i] |= rows[i];
        free(rows);
        if (!(rows = more))
            break;
    }
    return rows;
}

uint64_t *mt_filter_candidates(const mt_filter *filter, size_t rows, mt_clue_reader *reader,
                               void *context)
{
    return filter ? follow(&(inquiry){rows, reader, context}, filter->root, true) : NULL;
}

static bool lies_beyond(const mt_value *value, mt_bound bound, mt_order side)
{
    mt_order order = mt_value_order(value, &bound.value);
    return order == side || (order == MT_EQUAL && !bound.inclusive);
}

bool mt_clue_admits(const mt_clue *clue, const mt_value *min, const mt_value *max)
{
    if (clue->kind == MT_CLUE_RANGE)
        return !lies_beyond(max, clue->low, MT_LESS) && !lies_beyond(min, clue->high, MT_GREATER);
    if (clue->kind == MT_CLUE_PREFIX && min->kind == MT_VALUE_TEXT) {
        mt_bytes start = {min->text.data, MT_MIN(min->text.size, clue->text.size)};
        return mt_bytes_compare(start, clue->text) <= 0 &&
               mt_bytes_compare(clue->text, max->text) <= 0;
    }
    if (clue->kind != MT_CLUE_ONE_OF || clue->count > MOST_BOUNDED_VALUES)
        return true;
    for (size_t i = 0; i < clue->count; i++)
        if (mt_value_order(&clue->values[i], min) != MT_LESS &&
            mt_value_order(&clue->values[i], max) != MT_GREATER)
            return true;
    return false;
}
