#include "query/boost.h"

#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "model/column.h"

static float draw(const mt_boost *boost, const mt_column *values, size_t row)
{
    mt_bytes value = mt_column_bytes(values, row);
    return (float)(XXH3_64bits_withSeed(value.data, value.size, boost->seed) >> 40) * 0x1p-24F;
}

/* A weight is NaN until a boost applies. */
static mt_code weigh(const mt_version *version, const mt_hits *hits, const mt_boost *boost,
                     bool adds, float *weights, mt_err *err)
{
    uint64_t *passes;
    mt_column values = {0};
    mt_code rc = mt_hits_test(version, hits, boost->filter, &passes, err);
    if (!rc && boost->random)
        rc = mt_hits_fetch(version, hits, boost->drawn_from, &values, err);
    for (size_t i = 0; !rc && i < hits->items.size / sizeof(mt_hit); i++) {
        float weight = boost->random ? boost->weight * draw(boost, &values, i) : boost->weight;
        if (mt_bits_get(passes, i))
            weights[i] = isnan(weights[i]) ? weight
                         : adds            ? weights[i] + weight
                                           : weights[i] * weight;
    }
    mt_column_free(&values);
    free(passes);
    return rc;
}

static mt_code boost_segment(const mt_probe *probe, const mt_boosts *boosts, size_t limit,
                             mt_collector *best, mt_err *err)
{
    mt_hits hits = {0};
    mt_code rc = mt_probe_nearest(probe, limit, &hits, err);
    size_t count;
    mt_hit *all = mt_hits_all(&hits, &count);
    float *weights = malloc((count + 1) * sizeof *weights);
    if (!rc && !weights)
        rc = mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        weights[i] = NAN;
    for (size_t b = 0; !rc && count && b < boosts->count; b++)
        rc = weigh(probe->selection.version, &hits, &boosts->items[b], boosts->weights_add, weights,
                   err);
    for (size_t q = 0, i = 0; !rc && i < count; i++) {
        while (i >= mt_hits_start(&hits, q + 1))
            q++;
        float score = mt_hits_flip(&hits, all[i].cost);
        score = boosts->score_adds ? score + weights[i] : score * weights[i];
        all[i].cost = isnan(score) ? all[i].cost : mt_hits_flip(&hits, score);
        if (!mt_collector_add(&best[q], &all[i]))
            rc = mt_out_of_memory(err);
    }
    free(weights);
    mt_hits_free(&hits);
    return rc;
}

mt_code mt_probe_boosted(const mt_probe *probe, const mt_boosts *boosts, size_t limit, mt_hits *out,
                         mt_err *err)
{
    mt_version *version = probe->selection.version;
    mt_arena arena = {0};
    mt_selection matching;
    mt_collector *best = MT_NEW(&arena, mt_collector, probe->queries.count);
    const uint64_t **only = MT_NEW(&arena, const uint64_t *, version->segment_count);
    mt_code rc = best && only ? mt_selection_settle(&probe->selection, &arena, &matching, err)
                              : mt_out_of_memory(err);
    for (size_t q = 0; !rc && q < probe->queries.count; q++)
        best[q].limit = limit;
    mt_probe one = *probe;
    one.selection = (mt_selection){version, .only = only};
    for (size_t s = 0; !rc && s < version->segment_count; only[s++] = NULL) {
        only[s] = matching.only[s];
        rc = boost_segment(&one, boosts, limit, best, err);
    }
    out->descending = mt_metric_descends(probe->queries.metric);
    for (size_t q = 0; best && q < probe->queries.count; q++)
        mt_hits_take(out, &best[q], 0);
    mt_arena_release(&arena);
    return rc ? rc : mt_hits_check(out, err);
}
