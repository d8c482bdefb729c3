/* The centroids come from k-means over the points' 8-bit codes. */
#include "index/ivf/training.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/vectorised.h"
#include "index/ivf/assign.h"
#include "index/ivf/subspace.h"

enum { FIRST_SAMPLE = 4224, POINTS_PER_LIST = 40, FEWEST_ROWS_IN_LIST = 96, ITERATIONS = 8 };

size_t mt_training_first_sample(size_t dim, size_t memory)
{
    return MT_MAX(MT_MIN((size_t)FIRST_SAMPLE, memory / (3 * dim * sizeof(float))), 1);
}

/* Drops the rows that cannot be estimated, and centres the others. Gives how many are left. */
static size_t centre_sample(mt_quantiser_shape *shape, float *sample, size_t count, float *mean)
{
    size_t dim = shape->dim, kept = 0;
    double norms = 0;
    for (size_t i = 0; i < count; i++) {
        float norm =
            mt_usable_norm(sqrtf(mt_kernels_usable(0)->squared_norm(sample + i * dim, dim)));
        if (isnan(norm))
            continue;
        float scale = shape->metric == MT_COSINE ? 1 / norm : 1;
        for (size_t k = 0; k < dim; k++)
            mean[k] += sample[kept * dim + k] = sample[i * dim + k] * scale;
        norms += norm * scale;
        kept++;
    }
    for (size_t k = 0; kept && k < dim; k++)
        mean[k] /= (float)kept;
    for (size_t i = 0; i < kept; i++)
        for (size_t k = 0; k < dim; k++)
            sample[i * dim + k] -= mean[k];
    shape->typical_norm = kept ? (float)(norms / (double)kept) : 1;
    return kept;
}

static void choose_sizes(mt_quantiser_shape *shape, size_t memory)
{
    shape->width = (uint32_t)mt_code_size(shape->rank ? shape->rank : shape->dim);
    shape->bits = shape->width <= 64 ? 4 : shape->width <= 192 ? 2 : 1;
    size_t affordable = memory / (POINTS_PER_LIST * (shape->width * 9 / 8 + 24) + 6 * shape->width);
    size_t lists = MT_MIN((size_t)(1.5 * sqrt((double)shape->trained_for)),
                          shape->trained_for / FEWEST_ROWS_IN_LIST);
    lists = MT_MIN(MT_MIN(lists, affordable), (size_t)MT_MOST_LISTS);
    shape->list_count = (uint32_t)MT_MAX(lists / MT_PANEL_ROWS, 1) * MT_PANEL_ROWS;
}

mt_code mt_training_begin(mt_training *training, const mt_field *field, mt_metric metric,
                          uint64_t rows, size_t memory, float *sample, size_t count, mt_err *err)
{
    size_t dim = field->dim, rank;
    mt_quantiser_shape shape = {(uint32_t)dim, metric, .trained_for = rows};
    float *mean = MT_NEW(&training->arena, float, dim),
          *basis = MT_NEW(&training->arena, float, MT_MOST_DIRECTIONS *dim);
    if (!mean || !basis)
        return mt_out_of_memory(err);
    MT_TRY(mt_subspace_find(sample, centre_sample(&shape, sample, count, mean), dim, basis, &rank,
                            err));
    shape.rank = (uint32_t)rank;
    choose_sizes(&shape, memory);
    if (!(training->bytes = mt_alloc_aligned(mt_quantiser_size(&shape))))
        return mt_out_of_memory(err);
    memcpy(memset(training->bytes, 0, mt_quantiser_size(&shape)), &shape, sizeof shape);
    mt_quantiser quantiser = mt_quantiser_over(training->bytes);
    memcpy(quantiser.mean, mean, dim * sizeof *mean);
    memcpy(quantiser.basis, basis, rank * dim * sizeof *basis);
    mt_quantiser_shuffle(&quantiser);
    training->wanted = MT_MIN((size_t)shape.list_count * POINTS_PER_LIST, rows);
    training->points = mt_narrow_new(training->wanted, shape.width, &training->arena);
    training->squared_norms = MT_NEW(&training->arena, float, training->wanted);
    return mt_arena_check(&training->arena, err);
}

mt_code mt_training_add(mt_training *training, float *vectors, size_t count, mt_err *err)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    mt_quantiser quantiser = mt_quantiser_over(training->bytes);
    size_t width = quantiser.shape->width;
    mt_arena scratch = {0};
    float *points = MT_NEW(&scratch, float, (count + 1) * width);
    mt_remainder *remainders = MT_NEW(&scratch, mt_remainder, count);
    mt_code rc = points && remainders ? MT_OK : mt_out_of_memory(err);
    if (!rc)
        mt_quantiser_project(&quantiser, vectors, count, points, remainders,
                             points + count * width);
    for (size_t i = 0; !rc && i < count && training->count < training->wanted; i++) {
        if (isnan(remainders[i].squared_norm) ||
            isnan(mt_usable_norm(sqrtf(kernels->squared_norm(points + i * width, width)))))
            continue;
        mt_narrow_set(&training->points, training->count, kernels, points + i * width, width);
        training->squared_norms[training->count++] = remainders[i].squared_norm;
        quantiser.shape->outside +=
            (remainders[i].outside - quantiser.shape->outside) / (float)training->count;
    }
    mt_arena_release(&scratch);
    return rc;
}

typedef struct {
    const mt_training *training;
    mt_quantiser quantiser;
    mt_assigner assigner;
    mt_progress *progress;
    uint16_t *lists; /* Of each point. */
    float *sums;
    uint32_t *sizes;
    uint64_t random;
} clustering;

static mt_code assign_block(void *context, size_t block, size_t lane, mt_err *err)
{
    (void)lane;
    const clustering *c = context;
    size_t first = block * MT_QUERY_BLOCK;
    mt_assign(&c->assigner, mt_narrow_from(c->training->points, first),
              MT_MIN(c->training->count - first, (size_t)MT_QUERY_BLOCK), c->lists + first);
    return mt_progress_step(c->progress, 0, err);
}

VECTORISED static void add_point(const clustering *c, size_t point, size_t list)
{
    mt_narrow one = mt_narrow_from(c->training->points, point);
    float *restrict sum = c->sums + list * one.size, scale = one.roundings->scale;
    const int8_t *restrict codes = one.codes;
    for (size_t k = 0; k < one.size; k++)
        sum[k] += scale * (float)codes[k];
    c->quantiser.lifts[list] += c->training->squared_norms[point];
    c->sizes[list]++;
}

/* A list without points starts again from a random one. */
static void move_centroids(clustering *c, size_t assigned)
{
    size_t width = c->quantiser.shape->width, count = c->quantiser.shape->list_count;
    memset(c->sums, 0, count * width * sizeof *c->sums);
    memset(c->sizes, 0, count * sizeof *c->sizes);
    memset(c->quantiser.lifts, 0, count * sizeof *c->quantiser.lifts);
    for (size_t point = 0; point < assigned; point++)
        add_point(c, point, c->lists[point]);
    for (size_t list = 0; list < count; list++) {
        if (!c->sizes[list] && c->training->count)
            add_point(c, mt_random_next(&c->random) % c->training->count, list);
        float *sum = c->sums + list * width, share = 1 / (float)MT_MAX(c->sizes[list], 1),
              squares = 0;
        for (size_t k = 0; k < width; k++)
            sum[k] *= share;
        c->quantiser.lifts[list] *= share;
        mt_sketch_row *row = mt_sketch_at(c->quantiser.centroids, list);
        mt_sketch_set(row, sum, width);
        for (size_t k = 0; k < width; k++)
            squares += (float)(row->codes[k] * row->codes[k]);
        row->norm = row->rounding.scale * sqrtf(squares);
    }
    mt_assigner_set(&c->assigner, c->quantiser.centroids);
}

mt_code mt_training_finish(mt_training *training, mt_pool *pool, mt_progress *progress, mt_err *err)
{
    mt_arena *arena = &training->arena;
    mt_quantiser quantiser = mt_quantiser_over(training->bytes);
    size_t lists = quantiser.shape->list_count;
    clustering c = {training,
                    quantiser,
                    mt_assigner_new(quantiser.shape, arena),
                    progress,
                    MT_NEW(arena, uint16_t, training->count),
                    MT_NEW(arena, float, lists *quantiser.shape->width),
                    .sizes = MT_NEW(arena, uint32_t, lists)};
    MT_TRY(mt_arena_check(arena, err));
    move_centroids(&c, 0);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        MT_TRY(mt_pool_run(pool, (training->count + MT_QUERY_BLOCK - 1) / MT_QUERY_BLOCK,
                           assign_block, &c, err));
        move_centroids(&c, training->count);
    }
    return MT_OK;
}
