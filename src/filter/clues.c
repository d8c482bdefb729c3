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

static const mt_suspects ANY_ROW = {NULL, false}, EVERY_ROW = {NULL, true};

mt_suspects mt_suspects_intersect(mt_suspects a, mt_suspects b, size_t rows)
{
    for (size_t i = 0; a.rows && b.rows && i < mt_bits_words(rows); i++)
        a.rows[i] &= b.rows[i];
    if (a.rows)
        free(b.rows);
    return (mt_suspects){a.rows ? a.rows : b.rows, a.exact && b.exact};
}

static mt_suspects narrow(const inquiry *in, mt_suspects so_far, const mt_clue *clue)
{
    return mt_suspects_intersect(so_far, in->read(in->context, clue), in->rows);
}

static mt_suspects follow_pattern(const inquiry *in, const mt_like *like, mt_clue clue)
{
    clue.kind = MT_CLUE_PREFIX;
    clue.text = mt_like_prefix(like);
    mt_suspects found = clue.text.size ? narrow(in, ANY_ROW, &clue) : ANY_ROW;
    clue.kind = MT_CLUE_SUBSTRING;
    for (size_t place = 0; (clue.text = mt_like_next_literal(like, &place)).size;)
        found = narrow(in, found, &clue);
    return found;
}

static mt_suspects follow_shape(const inquiry *in, const mt_spatial_test *test, mt_clue clue)
{
    if (test->relation == MT_SPATIAL_VALID)
        return ANY_ROW;
    clue.kind = MT_CLUE_MEETS_BOX;
    clue.box = mt_geometry_box(test->wkb);
    if (test->relation == MT_SPATIAL_NEAR) {
        float south = clue.box.low[1], north = clue.box.high[1];
        float reach = (float)(test->metres / SHORTEST_DEGREE_METRES) + 1e-4F;
        if (!(south >= -90 && north <= 90))
            return ANY_ROW;
        clue.kind = MT_CLUE_MEETS_LATITUDES;
        clue.box = (mt_box){{-INFINITY, south - reach}, {INFINITY, north + reach}};
    }
    return narrow(in, ANY_ROW, &clue);
}

static mt_suspects follow_elements(const inquiry *in, const mt_set *set, mt_clue clue)
{
    mt_suspects found = set->count && set->count <= MOST_BOUNDED_VALUES ? EVERY_ROW : ANY_ROW;
    clue.kind = MT_CLUE_HAS_ONE_OF;
    clue.count = 1;
    for (size_t i = 0; i < MT_MIN(set->count, (size_t)MOST_BOUNDED_VALUES); i++) {
        clue.values = &set->items[i];
        found = narrow(in, found, &clue);
    }
    return found;
}

static mt_suspects follow_terms(const inquiry *in, const mt_text_match *match, mt_clue clue)
{
    bool needs_all = match->count && (match->phrase || match->amount >= match->count);
    mt_suspects found = EVERY_ROW;
    clue.kind = MT_CLUE_HAS_A_TERM;
    clue.count = needs_all ? 1 : match->count;
    for (size_t i = 0; i < (needs_all ? match->count : 1); i++) {
        clue.values = match->values + i;
        found = narrow(in, found, &clue);
    }
    found.exact &=
        match->phrase ? match->count <= 1 : match->amount == 1 || match->amount == match->count;
    return found;
}

static mt_suspects follow_test(const inquiry *in, const mt_node *test)
{
    mt_clue clue = {.of = &test->subject.accessor};
    switch (test->kind) {
    case MT_NODE_LIKE: return follow_pattern(in, test->like, clue);
    case MT_NODE_SPATIAL: return follow_shape(in, &test->spatial, clue);
    case MT_NODE_CONTAINS_ALL: return follow_elements(in, &test->set, clue);
    case MT_NODE_TEXT_MATCH: return follow_terms(in, &test->match, clue);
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
    default: return ANY_ROW;
    }
}

/* The rows for which the node may be `truth`. */
static mt_suspects follow(const inquiry *in, const mt_node *node, bool truth)
{
    truth ^= node->negated;
    if (node->kind != MT_NODE_AND && node->kind != MT_NODE_OR)
        return truth && !node->subject.step ? follow_test(in, node) : ANY_ROW;
    mt_suspects found = node->children.first ? EVERY_ROW : ANY_ROW;
    for (const mt_node *child = node->children.first; child; child = child->next) {
        mt_suspects more = follow(in, child, truth);
        if ((node->kind == MT_NODE_AND) == truth) {
            found = mt_suspects_intersect(found, more, in->rows);
            continue;
        }
        for (size_t i = 0; found.rows && more.rows && i < mt_bits_words(in->rows); i++)
            more.rows[i] |= found.rows[i];
        free(found.rows);
        found = (mt_suspects){more.rows, found.exact && more.exact};
        if (!found.rows)
            break;
    }
    return found;
}

mt_suspects mt_filter_suspects(const mt_filter *filter, size_t rows, mt_clue_reader *reader,
                               void *context)
{
    return filter ? follow(&(inquiry){rows, reader, context}, filter->root, true) : ANY_ROW;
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
