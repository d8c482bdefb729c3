/* Scores are floats at every step, and add up in the order of the searches, as in Milvus. */
#include "query/fusion.h"

#include <math.h>
#include <stdlib.h>

#include "filter/datum.h"
#include "model/column.h"

typedef struct {
    mt_hit hit;
    size_t search;
    float score;
} vote;

static int compare_votes(const void *a, const void *b)
{
    const vote *x = a, *y = b;
    int order = mt_key_compare(x->hit.key, y->hit.key);
    return order ? order : MT_ORDER(x->search, y->search);
}

/* From 0 to 1, where 1 is best. */
static float normalise(mt_metric metric, float score)
{
    if (metric == MT_COSINE)
        return (1 + score) / 2;
    if (metric == MT_MHJACCARD)
        return score;
    float angle = (float)(atan((double)score) / M_PI);
    return metric == MT_IP ? 0.5F + angle : metric == MT_BM25 ? 2 * angle : 1 - 2 * angle;
}

static float score_vote(const mt_fusion *fusion, const mt_hits *out, mt_metric metric,
                        size_t search, size_t rank, float cost)
{
    double weight = fusion->weights ? fusion->weights[search] : 1;
    if (fusion->kind == MT_FUSE_RRF)
        return (float)(weight / (fusion->k + (double)rank));
    float score = mt_metric_flip(metric, cost);
    if (fusion->normalised || out->descending != mt_metric_descends(metric))
        score = normalise(metric, score);
    return (float)weight * score;
}

static void count_votes(mt_merge merge, mt_buffer *box, mt_hits *out)
{
    vote *votes = (vote *)box->data;
    size_t count = box->size / sizeof *votes;
    if (count)
        qsort(votes, count, sizeof *votes, compare_votes);
    for (size_t first = 0, end; first < count; first = end) {
        float score = votes[first].score;
        for (end = first + 1;
             end < count && mt_key_compare(votes[first].hit.key, votes[end].hit.key) == 0; end++)
            score =
                merge == MT_MERGE_MAX ? fmaxf(score, votes[end].score) : score + votes[end].score;
        votes[first].hit.cost =
            mt_hits_flip(out, merge == MT_MERGE_AVG ? score / (float)(end - first) : score);
        mt_hits_add(out, &votes[first].hit);
    }
    mt_hits_end_query(out);
}

static double decay_factor(const mt_decay *decay, double value)
{
    double x = fmax(0, fabs(value - decay->origin) - decay->offset) / decay->scale;
    if (decay->curve == MT_DECAY_LINEAR)
        return fmax(0, 1 - (1 - decay->decay) * x);
    return pow(decay->decay, decay->curve == MT_DECAY_GAUSS ? x * x : x);
}

/* A hit without a value is as far from the origin as can be. */
static mt_code apply_decay(const mt_version *version, const mt_decay *decay, mt_hits *hits,
                           mt_err *err)
{
    mt_column values;
    mt_code rc = mt_hits_fetch(version, hits, decay->field, &values, err);
    for (size_t i = 0; !rc && i < values.rows; i++) {
        mt_value value = mt_value_at(&values, decay->field->type, i);
        double number = value.kind == MT_VALUE_NULL ? NAN : mt_value_as_real(&value);
        mt_hit *hit = mt_hits_at(hits, i);
        hit->cost = (float)(hit->cost * (isnan(number) ? 0 : decay_factor(decay, number)));
    }
    mt_column_free(&values);
    return rc;
}

mt_code mt_fuse(const mt_version *version, const mt_fusion *fusion, const mt_hits *searches,
                const mt_metric *metrics, size_t count, mt_hits *out, mt_err *err)
{
    /* Only weighted distances, with no similarity among them, still rank from small to large. */
    mt_hits fused = {.descending = fusion->kind != MT_FUSE_WEIGHTED || fusion->normalised};
    for (size_t s = 0; s < count; s++)
        fused.descending |= mt_metric_descends(metrics[s]);
    mt_buffer votes = {0};
    for (size_t q = 0; q < mt_hits_queries(searches); q++, votes.size = 0) {
        for (size_t s = 0; s < count; s++) {
            for (size_t first = mt_hits_start(&searches[s], q), i = first;
                 i < mt_hits_start(&searches[s], q + 1); i++) {
                const mt_hit *hit = mt_hits_at(&searches[s], i);
                vote cast = {*hit, s,
                             score_vote(fusion, &fused, metrics[s], s, i - first + 1, hit->cost)};
                mt_buffer_add(&votes, &cast, sizeof cast);
            }
        }
        count_votes(fusion->kind == MT_FUSE_DECAY ? fusion->merge : MT_MERGE_SUM, &votes, &fused);
    }
    mt_code rc = votes.failed ? mt_out_of_memory(err) : mt_hits_check(&fused, err);
    if (!rc && fusion->kind == MT_FUSE_DECAY)
        rc = apply_decay(version, &fusion->decay, &fused, err);
    out->descending = fused.descending;
    for (size_t q = 0; !rc && q < mt_hits_queries(&fused); q++) {
        mt_collector ranked = {.limit = SIZE_MAX};
        for (size_t i = mt_hits_start(&fused, q); i < mt_hits_start(&fused, q + 1); i++) {
            mt_hit *hit = mt_hits_at(&fused, i);
            hit->cost = isnan(hit->cost) ? INFINITY : hit->cost; /* From an infinite score. */
            mt_collector_add(&ranked, hit);
        }
        mt_hits_take(out, &ranked, 0);
    }
    mt_buffer_free(&votes);
    mt_hits_free(&fused);
    return rc ? rc : mt_hits_check(out, err);
}
