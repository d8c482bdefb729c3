/* Hits pile up unsorted and are cut back whenever there are twice too many. Unlike a heap, this
 * merges a key's copies without searching for them. */
#include "query/collector.h"

#include <stdlib.h>

enum { FEW_HITS = 32 };

static int compare_ranks(const mt_hit *x, const mt_hit *y)
{
    return x->cost != y->cost ? MT_ORDER(x->cost, y->cost) : mt_key_compare(x->key, y->key);
}

int mt_hit_compare_ages(const mt_hit *x, const mt_hit *y)
{
    int order = MT_ORDER(y->time, x->time);
    order = order ? order : MT_ORDER(y->segment, x->segment);
    return order ? order : MT_ORDER(y->row, x->row);
}

static int compare_finally(const void *a, const void *b)
{
    int order = compare_ranks(a, b);
    return order ? order : mt_hit_compare_ages(a, b);
}

static int compare_identities(const mt_collector *collector, const mt_hit *x, const mt_hit *y)
{
    return collector->keeps_copies ? mt_hit_compare_ages(x, y) : mt_key_compare(x->key, y->key);
}

static int compare_copies(const void *a, const void *b, void *collector)
{
    int order = compare_identities(collector, a, b);
    return order ? order : compare_finally(a, b);
}

/* Both sort the hits and drop the worse copies, and give how many are left. */
static size_t sort_few(const mt_collector *collector, mt_hit *hits, size_t piled)
{
    for (size_t i = 1; i < piled; i++) {
        mt_hit hit = hits[i];
        size_t at = i;
        for (; at && compare_finally(&hit, &hits[at - 1]) < 0; at--)
            hits[at] = hits[at - 1];
        hits[at] = hit;
    }
    size_t kept = 0;
    for (size_t i = 0; i < piled; i++) {
        size_t other = 0;
        while (other < kept && compare_identities(collector, &hits[other], &hits[i]))
            other++;
        if (other == kept)
            hits[kept++] = hits[i];
    }
    return kept;
}

static size_t sort_many(mt_collector *collector, mt_hit *hits, size_t piled)
{
    size_t kept = 0;
    bool unranked = collector->keeps_copies;
    qsort_r(hits, piled, sizeof *hits, compare_copies, collector);
    for (size_t i = 0; i < piled; i++) {
        if (kept == 0 || compare_identities(collector, &hits[kept - 1], &hits[i]) != 0)
            hits[kept++] = hits[i];
        unranked |= hits[i].cost != hits[0].cost;
    }
    if (unranked)
        qsort(hits, kept, sizeof *hits, compare_finally);
    return kept;
}

const mt_hit *mt_collector_settle(mt_collector *collector, size_t *count)
{
    mt_hit *hits = (mt_hit *)collector->hits.data;
    size_t piled = collector->hits.size / sizeof *hits;
    size_t kept =
        piled <= FEW_HITS ? sort_few(collector, hits, piled) : sort_many(collector, hits, piled);
    *count = MT_MIN(kept, collector->limit);
    collector->hits.size = *count * sizeof *hits;
    if ((collector->full = kept && kept >= collector->limit))
        collector->last = hits[*count - 1];
    return hits;
}

bool mt_collector_add(mt_collector *collector, const mt_hit *hit)
{
    if (collector->full && compare_ranks(hit, &collector->last) > 0)
        return true;
    mt_buffer_add(&collector->hits, hit, sizeof *hit);
    size_t count = collector->hits.size / sizeof *hit;
    if (count / 2 >= collector->limit)
        mt_collector_settle(collector, &count);
    return !collector->hits.failed;
}

bool mt_collector_merge(mt_collector *collector, mt_collector *other)
{
    if (other->hits.size)
        mt_buffer_add(&collector->hits, other->hits.data, other->hits.size);
    collector->hits.failed |= other->hits.failed;
    mt_collector_free(other);
    return !collector->hits.failed;
}

void mt_collector_free(mt_collector *collector)
{
    mt_buffer_free(&collector->hits);
}
