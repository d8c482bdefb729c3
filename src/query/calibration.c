#include "query/calibration.h"

#include <math.h>

#include "base/bitset.h"
#include "base/random.h"
#include "query/search.h"

/* A row finds itself, so it is asked for one hit more. */
enum { SAMPLES = 360, HITS = 11, FEWEST_LISTS = 4, HALVINGS = 3 };

/* Far enough above the 0.95 that is promised to cover the sample's error. */
static const double WANTED_RECALL = 0.975;

typedef struct {
    mt_probe probe;
    mt_progress *progress;
    mt_arena arena;
    mt_hits truth;
} calibrator;

static size_t draw_queries(calibrator *c, const mt_field *field, const mt_bound_index *bound,
                           mt_bytes *out)
{
    const mt_lists *lists = &bound->index->lists;
    uint64_t random = 0;
    size_t count = 0;
    for (size_t tries = 0; count < SAMPLES && tries < 1000 * (size_t)SAMPLES; tries++) {
        uint32_t row = (uint32_t)(mt_random_next(&random) % lists->starts[lists->member_count]);
        if (!mt_bits_get(bound->live, row))
            continue;
        size_t member = mt_lists_member_of(lists, row);
        mt_pinned *pinned = mt_segment_pinned_sketch(
            c->probe.selection.version->segments[bound->segments[member]], field);
        const mt_sketch_row *codes =
            pinned ? mt_sketch_at(pinned->sketch, row - lists->starts[member]) : NULL;
        float *vector = codes && codes->norm > 1e-11F && codes->norm < 1e11F
                            ? MT_NEW(&c->arena, float, field->dim)
                            : NULL;
        if (vector) {
            mt_sketch_widen(codes, field->dim, vector);
            out[count++] = (mt_bytes){(const uint8_t *)vector, field->dim * sizeof *vector};
        }
        mt_pinned_release(pinned);
    }
    return count;
}

/* A hit counts if it is as good as the last true one, since that may have equals. */
static mt_code suffices(calibrator *c, float share, bool *out, mt_err *err)
{
    mt_hits hits = {0};
    c->probe.index->index->share = share;
    mt_code rc = mt_probe_nearest(&c->probe, HITS, &hits, err);
    size_t missed = 0;
    for (size_t q = 0; !rc && q < c->probe.queries.count; q++)
        for (size_t i = mt_hits_start(&hits, q); i < mt_hits_start(&hits, q + 1); i++)
            missed += mt_hits_at(&hits, i)->cost >
                      mt_hits_at(&c->truth, mt_hits_start(&c->truth, q + 1) - 1)->cost;
    mt_hits_free(&hits);
    *out = (double)missed <= (1 - WANTED_RECALL) * (HITS - 1) * (double)c->probe.queries.count;
    return rc ? rc : mt_progress_step(c->progress, 0, err);
}

static mt_code measure(calibrator *c, const mt_field *field, mt_bound_index *bound, float *out,
                       mt_err *err)
{
    mt_version *version = c->probe.selection.version;
    mt_bytes vectors[SAMPLES];
    size_t count = draw_queries(c, field, bound, vectors);
    const uint64_t **members = MT_NEW(&c->arena, const uint64_t *, version->segment_count);
    MT_TRY(mt_arena_check(&c->arena, err));
    *out = 1;
    if (count < SAMPLES)
        return MT_OK;
    for (size_t m = 0; m < bound->index->lists.member_count; m++)
        members[bound->segments[m]] = version->segments[bound->segments[m]]->live;
    c->probe.selection.only = members;
    MT_TRY(mt_queries_prepare(field, bound->index->metric, MT_FLOAT_VECTOR, vectors, count,
                              &c->arena, &c->probe.queries, err));
    MT_TRY(mt_probe_nearest(&c->probe, HITS, &c->truth, err));

    c->probe.effort.approximate = true;
    c->probe.index = bound;
    float least = FEWEST_LISTS / (float)bound->index->quantiser.shape->list_count, share = least,
          step = 2;
    bool enough = false;
    while (!enough && share < 1) {
        MT_TRY(suffices(c, share, &enough, err));
        share *= enough ? 1 : step;
    }
    for (int i = 0; enough && share > least && i < HALVINGS; i++) {
        bool less_is_enough;
        MT_TRY(suffices(c, share / (step = sqrtf(step)), &less_is_enough, err));
        share /= less_is_enough ? step : 1;
    }
    *out = fminf(share, 1);
    return MT_OK;
}

mt_code mt_calibrate(mt_version *version, const mt_field *field, mt_bound_index *bound,
                     mt_progress *progress, mt_err *err)
{
    mt_cache *cache = mt_access_cache(version->site->access);
    mt_lineage name = mt_lineage_derive(bound->index->lineage, "share", NULL, 0);
    mt_blob kept = {0};
    if (name.known && mt_cache_map(cache, name.digest, sizeof bound->index->share, &kept)) {
        memcpy(&bound->index->share, kept.data, kept.size);
        mt_blob_free(&kept);
        return MT_OK;
    }
    calibrator c = {{.selection.version = version,
                     .min_cost = -INFINITY,
                     .max_cost = INFINITY,
                     .keeps_copies = true},
                    .progress = progress};
    float share = 1;
    mt_code rc = measure(&c, field, bound, &share, err);
    bound->index->share = share;
    if (!rc && name.known)
        mt_cache_keep(cache, name.digest, (mt_bytes){(const uint8_t *)&share, sizeof share});
    mt_hits_free(&c.truth);
    mt_arena_release(&c.arena);
    return rc;
}
