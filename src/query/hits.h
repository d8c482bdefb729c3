/* The hits of a search: those of each query in turn. */
#pragma once

#include "filter/filter.h"
#include "query/collector.h"
#include "segment/version.h"

/* Starts as {0}. Running out of memory shows in mt_hits_check. */
typedef struct {
    mt_buffer items;
    mt_buffer ends;  /* Of each query's. */
    bool descending; /* A score is then the opposite of a cost. */
} mt_hits;

/* Stands for the score where a field is expected. */
extern const mt_field mt_score_field;

static inline mt_hit *mt_hits_all(const mt_hits *hits, size_t *count)
{
    *count = hits->items.size / sizeof(mt_hit);
    return (mt_hit *)hits->items.data;
}

static inline size_t mt_hits_queries(const mt_hits *hits)
{
    return hits->ends.size / sizeof(size_t);
}

/* The place among all hits of the query's first; the query after the last starts at their end. */
static inline size_t mt_hits_start(const mt_hits *hits, size_t query)
{
    return query ? ((const size_t *)hits->ends.data)[query - 1] : 0;
}

static inline mt_hit *mt_hits_at(const mt_hits *hits, size_t place)
{
    return (mt_hit *)hits->items.data + place;
}

/* Turns a cost into a score, and a score back into a cost. */
static inline float mt_hits_flip(const mt_hits *hits, float value)
{
    return hits->descending ? 0.0F - value : value;
}

static inline void mt_hits_add(mt_hits *hits, const mt_hit *hit)
{
    mt_buffer_add(&hits->items, hit, sizeof *hit);
}

void mt_hits_end_query(mt_hits *hits);

/* Ends a query with the collector's hits from `offset` on, and frees the collector. */
void mt_hits_take(mt_hits *hits, mt_collector *collector, size_t offset);
mt_code mt_hits_check(const mt_hits *hits, mt_err *err);
void mt_hits_free(mt_hits *hits);

/* Frees `hits` and moves `better` into its place, unless rc is a failure. Frees `better` then. */
mt_code mt_hits_replace(mt_hits *hits, mt_hits *better, mt_code rc, mt_err *err);

/* Keeps at most `limit` of each query's hits, from `offset`. */
mt_code mt_hits_slice(mt_hits *hits, size_t offset, size_t limit, mt_err *err);

/* The field's value for each of all hits. Free the column either way. */
mt_code mt_hits_fetch(const mt_version *version, const mt_hits *hits, const mt_field *field,
                      mt_column *out, mt_err *err);

/* A bit for each of all hits that passes the filter. The caller frees *out either way. */
mt_code mt_hits_test(const mt_version *version, const mt_hits *hits, const mt_filter *filter,
                     uint64_t **out, mt_err *err);
