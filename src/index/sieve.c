/* Rows are multiplied with a query's 16-bit codes, which lose next to nothing. Many queries go
 * through their 8-bit codes first, which is several times faster and rules out nearly as much. */
#include "index/sieve.h"

#include <math.h>

#include "base/bitset.h"
#include "base/vectorised.h"

#define INLINED static inline __attribute__((always_inline))

typedef struct {
    const mt_queries *queries;
    mt_narrow narrow;
    uint8_t *panel;
    const mt_sieve_sink *sink;
    size_t size;

    /* Rows are gathered, so that hidden ones cost nothing. */
    size_t gathered, numbers[MT_PANEL_ROWS];
    const int8_t *codes[MT_PANEL_ROWS];
    float norms[MT_PANEL_ROWS], scales[MT_PANEL_ROWS], errors[MT_PANEL_ROWS];
    mt_row_terms terms;
} sieve;

mt_narrow mt_sieve_prepare(const mt_queries *queries, mt_arena *arena)
{
    size_t dim = queries->field->dim;
    if (!queries->wide || queries->count < MT_FEWEST_NARROW_QUERIES)
        return (mt_narrow){0};
    mt_narrow narrow = mt_narrow_new(queries->count, dim, arena);
    for (size_t q = 0; !arena->failed && q < queries->count; q++)
        if (!isnan(mt_usable_norm(queries->norms[q])))
            mt_narrow_set(&narrow, q, queries->kernels, queries->floats + q * dim, dim);
    return narrow;
}

INLINED uint64_t sift(const sieve *s, size_t query, const int32_t *products, int32_t offset,
                      mt_rounding rounding)
{
    mt_spread spread = mt_spread_of(s->queries, query, rounding);
    float ceilings[MT_PANEL_ROWS];
    for (size_t i = 0; i < MT_PANEL_ROWS; i++)
        ceilings[i] = (float)(products[i] - offset) * s->scales[i] * rounding.scale +
                      spread.reach * s->errors[i] + spread.doubt * s->norms[i];
    return mt_sift(s->queries, query, s->sink->worst[query], &s->terms, ceilings) &
           UINT64_MAX >> (64 - s->gathered);
}

INLINED bool offer(const sieve *s, size_t query, size_t place, int32_t product)
{
    mt_cost_range range = mt_cost_range_of(s->queries, query, mt_sketch_row_of(s->codes[place]),
                                           product, s->errors[place]);
    return range.floor > s->sink->worst[query] ||
           s->sink->offer(s->sink->context, query, s->numbers[place], range);
}

INLINED bool offer_after_narrow(const sieve *s, size_t query, uint64_t left)
{
    const int8_t *rows[MT_PANEL_ROWS];
    int32_t products[MT_PANEL_ROWS];
    size_t count = 0, next = 0;
    MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
        rows[count++] = s->codes[i];
    for (; count % MT_TILE_ROWS; count++)
        rows[count] = rows[0];
    s->queries->kernels->row_dots(rows, count, s->queries->wide + query * s->size, s->size,
                                  products);
    MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
        if (!offer(s, query, i, products[next++]))
            return false;
    return true;
}

INLINED void read_headers(sieve *s)
{
    for (size_t i = 0; i < MT_PANEL_ROWS; i++) {
        const mt_sketch_row *row = mt_sketch_row_of(s->codes[i]);
        s->norms[i] = row->norm;
        s->scales[i] = row->rounding.scale;
        s->errors[i] = row->rounding.error;
    }
    mt_row_terms_set(s->queries, s->norms, &s->terms);
}

INLINED uint64_t without_nulls(const sieve *s, uint64_t left)
{
    MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
        left &= ~((uint64_t)mt_sketch_row_of(s->codes[i])->is_null << i);
    return left;
}

VECTORISED static bool sift_by_panel(sieve *s)
{
    int32_t products[MT_QUERY_BLOCK * MT_PANEL_ROWS];
    mt_panel_fill(s->codes, s->size, s->panel);
    s->queries->kernels->panel_dots(s->panel, mt_narrow_first(s->narrow, s->queries->count),
                                    products);
    read_headers(s);
    for (size_t q = 0; q < s->queries->count; q++) {
        uint64_t left = sift(s, q, products + q * MT_PANEL_ROWS, mt_narrow_offset(s->narrow, q),
                             s->narrow.roundings[q]);
        if (left && !offer_after_narrow(s, q, without_nulls(s, left)))
            return false;
    }
    return true;
}

VECTORISED static bool sift_by_rows(sieve *s)
{
    int32_t products[MT_PANEL_ROWS];
    for (size_t q = 0; q < s->queries->count; q++) {
        s->queries->kernels->row_dots(s->codes, MT_PANEL_ROWS, s->queries->wide + q * s->size,
                                      s->size, products);
        if (q == 0) /* By now the rows are in the cache. */
            read_headers(s);
        uint64_t left = without_nulls(s, sift(s, q, products, 0, s->queries->roundings[q]));
        MT_EACH_BIT (i, &left, MT_PANEL_ROWS)
            if (!offer(s, q, i, products[i]))
                return false;
    }
    return true;
}

static bool sift_gathered(sieve *s)
{
    for (size_t i = s->gathered; i < MT_PANEL_ROWS; i++)
        s->codes[i] = s->codes[0];
    bool complete = s->narrow.codes ? sift_by_panel(s) : sift_by_rows(s);
    s->gathered = 0;
    return complete;
}

bool mt_sieve(const mt_queries *queries, mt_narrow narrow, uint8_t *panel, mt_sketch sketch,
              size_t rows, const uint64_t *selected, const mt_sieve_sink *sink)
{
    sieve s = {queries, narrow, panel, sink, .size = sketch.size};
    for (size_t word = 0; word < mt_bits_words(rows); word++) {
        for (uint64_t left = selected[word]; left; left &= left - 1) {
            size_t row = 64 * word + (size_t)__builtin_ctzll(left);
            s.numbers[s.gathered] = row;
            s.codes[s.gathered++] = mt_sketch_at(sketch, row)->codes;
            if (s.gathered == MT_PANEL_ROWS && !sift_gathered(&s))
                return false;
        }
    }
    return !s.gathered || sift_gathered(&s);
}
