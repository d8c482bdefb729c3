#include "segment/vector_training.h"

#include <stdlib.h>

#include "base/random.h"
#include "index/ivf/training.h"

enum { ROWS_AT_ONCE = 120 };

static mt_lineage pointer_of(const mt_members *members, size_t member)
{
    return mt_lineage_derive(members->items[member].column, "quantiser", &members->metric,
                             sizeof members->metric);
}

static bool read_pointer(mt_cache *cache, mt_lineage pointer, mt_digest *out)
{
    mt_blob found = {0};
    if (!pointer.known || !mt_cache_map(cache, pointer.digest, sizeof *out, &found))
        return false;
    memcpy(out, found.data, sizeof *out);
    mt_blob_free(&found);
    return true;
}

bool mt_quantiser_recall(mt_cache *cache, const mt_members *members, mt_blob *out)
{
    mt_digest name, tried = {0};
    for (size_t m = 0; m < members->count; m++) {
        if (!read_pointer(cache, pointer_of(members, m), &name) ||
            memcmp(&name, &tried, sizeof name) == 0)
            continue;
        if (mt_cache_map(cache, tried = name, 0, out) &&
            mt_quantiser_serves((const mt_quantiser_shape *)out->data, members))
            return true;
        mt_blob_free(out);
    }
    return false;
}

mt_lineage mt_quantiser_remember(mt_cache *cache, const mt_members *members, mt_blob learnt)
{
    mt_lineage lineage = {0};
    mt_bytes bytes = {learnt.data, learnt.size};
    lineage.known = cache->folder && mt_digest_of(bytes, &lineage.digest);
    mt_blob kept = {0};
    if (lineage.known && !mt_cache_map(cache, lineage.digest, learnt.size, &kept))
        mt_cache_keep(cache, lineage.digest, bytes);
    mt_blob_free(&kept);
    for (size_t m = 0; lineage.known && m < members->count; m++) {
        mt_lineage pointer = pointer_of(members, m);
        mt_digest name;
        if (pointer.known && (!read_pointer(cache, pointer, &name) ||
                              memcmp(&name, &lineage.digest, sizeof name) != 0))
            mt_cache_keep(cache, pointer.digest, (mt_bytes){lineage.digest.bytes, sizeof name});
    }
    return lineage;
}

/* Draws one row from each of `count` equal stretches of all rows, in order. */
typedef struct {
    const mt_members *members;
    size_t count, drawn, member;
    uint64_t member_start, random;
} sampler;

static void draw(sampler *s, float *out)
{
    uint64_t rows = s->members->rows, from = s->drawn * rows / s->count,
             to = ++s->drawn * rows / s->count;
    uint64_t row = from + mt_random_next(&s->random) % (to - from);
    while (row >= s->member_start + s->members->items[s->member].segment->rows)
        s->member_start += s->members->items[s->member++].segment->rows;
    mt_sketch_widen(
        mt_sketch_at(s->members->items[s->member].sketch->sketch, row - s->member_start),
        s->members->field->dim, out);
}

static mt_code train(mt_training *training, const mt_members *members, size_t memory, float *sample,
                     size_t count, mt_err *err)
{
    size_t dim = members->field->dim;
    sampler s = {members, .count = count};
    for (size_t i = 0; i < count; i++) { /* Shuffled as it is drawn. */
        float *other = sample + mt_random_next(&s.random) % (i + 1) * dim;
        memmove(sample + i * dim, other, dim * sizeof *sample);
        draw(&s, other);
    }
    MT_TRY(mt_training_begin(training, members->field, members->metric, members->rows, memory,
                             sample, count, err));
    for (s = (sampler){members, .count = training->wanted}; s.drawn < s.count;) {
        size_t part = MT_MIN(MT_MIN(count, (size_t)ROWS_AT_ONCE), s.count - s.drawn);
        for (size_t i = 0; i < part; i++)
            draw(&s, sample + i * dim);
        MT_TRY(mt_training_add(training, sample, part, err));
    }
    return MT_OK;
}

mt_code mt_quantiser_train(mt_pool *pool, const mt_members *members, size_t memory,
                           mt_progress *progress, mt_blob *out, mt_err *err)
{
    size_t count = MT_MIN(mt_training_first_sample(members->field->dim, memory), members->rows);
    float *sample = malloc(count * members->field->dim * sizeof *sample);
    mt_training training = {0};
    mt_code rc =
        sample ? train(&training, members, memory, sample, count, err) : mt_out_of_memory(err);
    free(sample);
    if (!rc)
        rc = mt_training_finish(&training, pool, progress, err);
    mt_arena_release(&training.arena);
    *out = (mt_blob){training.bytes,
                     rc ? 0 : mt_quantiser_size((const mt_quantiser_shape *)training.bytes), false};
    return rc;
}
