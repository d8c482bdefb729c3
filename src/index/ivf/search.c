/* Lists are scanned from the nearest on. A row's estimate has a standard error of about
 * factor * noise * |p - c|, and a row is a lead if its estimate less some of those could be among
 * the best. A query whose best rows keep coming late scans on, beyond its budget. */
#include "index/ivf/search.h"

#include <string.h>

#include "base/vectorised.h"

enum { BYTES_AHEAD = 3072, TABLE_SIZE = 16, LATE_SHARE = 10, SMALLEST_WAVE = 24 };

/* The best estimates are those that erred on the low side, so the true costs lie somewhat above. */
static const float OPTIMISM = 0.35F;

/* A block that is to be scanned, with what its list gives each row. */
typedef struct {
    uint32_t block, seen;
    float base, margin;
} visit;

typedef struct {
    const mt_ivf *ivf;
    const mt_kernels *kernels;
    mt_ivf_scratch *scratch;
    const float *point;
    float squared, wide_scale; /* Of the point. */
    mt_block_query block;
    float shift, table_noise;
    float constant, outside_margin; /* Of every cost. */
    float outside;                  /* The norm of what the point leaves out. */
    uint32_t seen;

    mt_list_order order;
    size_t wave_size, next;
    uint16_t wave[MT_LARGEST_WAVE];
    int32_t products[MT_TILE_ROWS]; /* With the next few centroids. */
} scanner;

static bool prepare(const mt_ivf *ivf, mt_ivf_scratch *s)
{
    const mt_quantiser_shape *shape = ivf->quantiser->shape;
    size_t entries = 2 * mt_quantiser_code_size(shape) * TABLE_SIZE;
    if (!s->heap.values) {
        s->heap = (mt_heap){MT_NEW(&s->arena, float, ivf->limit), ivf->limit};
        s->vectors = MT_NEW(&s->arena, float, s->most_placed * shape->dim);
        s->points = MT_NEW(&s->arena, float, (s->most_placed + 1) * shape->width);
        s->remainders = MT_NEW(&s->arena, mt_remainder, s->most_placed);
        s->narrow = mt_narrow_new(s->most_placed, shape->width, &s->arena);
        s->products = MT_NEW(&s->arena, int32_t, s->most_placed * shape->list_count);
        s->entries = MT_NEW(&s->arena, float, entries);
        s->tables = MT_NEW(&s->arena, uint8_t, entries);
        s->wide = MT_NEW(&s->arena, int16_t, shape->width);
        s->costs = MT_NEW(&s->arena, float, shape->list_count);
        s->keys = MT_NEW(&s->arena, int32_t, shape->list_count);
    }
    return !s->arena.failed;
}

void mt_ivf_scratch_free(mt_ivf_scratch *scratch)
{
    mt_arena_release(&scratch->arena);
    mt_buffer_free(&scratch->leads);
    mt_buffer_free(&scratch->visits);
}

/* A table has, for each 4-bit code, the product of the point with the levels that it stands for. */
VECTORISED static void make_tables(scanner *s)
{
    const mt_quantiser_shape *shape = s->ivf->quantiser->shape;
    mt_levels levels = mt_quantiser_levels(shape);
    size_t count = 2 * mt_quantiser_code_size(shape), span = 4 / shape->bits;
    float patterns[4][TABLE_SIZE], widest = 0, lowest = 0, *restrict entries = s->scratch->entries;
    for (size_t j = 0; j < span; j++)
        for (unsigned code = 0; code < TABLE_SIZE; code++)
            patterns[j][code] =
                ((float)(code >> j * shape->bits & ((1U << shape->bits) - 1)) - levels.middle) *
                levels.step;
    for (size_t t = 0; t < count; t++) {
        const float *part = s->point + t * span;
        float reach = 0, table[TABLE_SIZE] = {0};
        for (size_t j = 0; j < span; j++) {
            reach += fabsf(part[j]) * levels.middle * levels.step;
#pragma GCC unroll 1 /* Unrolled, it is no longer seen as one vector. */
            for (size_t code = 0; code < TABLE_SIZE; code++)
                table[code] += part[j] * patterns[j][code];
        }
#pragma GCC unroll 1
        for (size_t code = 0; code < TABLE_SIZE; code++)
            entries[t * TABLE_SIZE + code] = table[code] + reach;
        widest = MT_MAX(widest, 2 * reach);
        lowest -= reach;
    }
    float step = widest / fminf(INT8_MAX, floorf(UINT16_MAX / (float)count)),
          inverse = step > 1e-30F ? 1 / step : 0;
    uint8_t *restrict tables = s->scratch->tables;
    for (size_t i = 0; i < count * TABLE_SIZE; i++)
        tables[i] = (uint8_t)(int32_t)(entries[i] * inverse + 0.5F);
    s->block = (mt_block_query){tables, count / 2, step, 0};
    s->shift = lowest;
    s->table_noise = step * step * (float)count / 12;
}

/* The order comes from 8-bit codes. Every estimate rests on the distance, so that comes from 16. */
static float distance_to_next(scanner *s)
{
    mt_sketch centroids = s->ivf->quantiser->centroids;
    if (s->next % MT_TILE_ROWS == 0) {
        const int8_t *codes[MT_TILE_ROWS];
        for (size_t i = 0; i < MT_TILE_ROWS; i++)
            codes[i] =
                mt_sketch_at(centroids, s->wave[MT_MIN(s->next + i, s->wave_size - 1)])->codes;
        s->kernels->row_dots(codes, MT_TILE_ROWS, s->scratch->wide, centroids.size, 0, s->products);
    }
    size_t list = s->wave[s->next];
    float distance = s->squared + s->ivf->centroids->squares[list] -
                     2 * s->wide_scale * s->ivf->centroids->scales[list] *
                         (float)s->products[s->next % MT_TILE_ROWS];
    return distance > 0 ? distance : 0;
}

/* Notes the blocks of the next lists, until the budget is spent. False if there are no more. */
static bool plan_visits(scanner *s, size_t budget)
{
    const mt_list_rows *selected = &s->ivf->selected;
    const uint32_t *firsts = s->ivf->lists->firsts;
    mt_buffer *visits = &s->scratch->visits;
    float noise = mt_quantiser_levels(s->ivf->quantiser->shape).noise;
    for (visits->size = 0; s->seen < budget; s->next++) {
        if (s->next == s->wave_size) {
            s->next = 0;
            if (!(s->wave_size = mt_list_order_next(&s->order, s->wave)))
                break;
        }
        size_t list = s->wave[s->next];
        float distance = distance_to_next(s);
        visit v = {firsts[list], s->seen, distance + s->constant - s->outside_margin,
                   s->ivf->caution * sqrtf(noise * noise * distance + s->table_noise)};
        visit *next = mt_buffer_extend(visits, (firsts[list + 1] - v.block) * sizeof v);
        if (!next)
            return false;
        for (; v.block < firsts[list + 1]; v.block++) {
            *next = v;
            next += selected->lanes[v.block] != 0;
        }
        visits->size = (size_t)((uint8_t *)next - visits->data);
        s->seen += selected->counts[list];
    }
    return visits->size;
}

/* Lists are short and far apart, so the processor cannot guess which blocks come next. */
VECTORISED static void scan_visits(scanner *s)
{
    const mt_lists *lists = s->ivf->lists;
    mt_heap heap = s->scratch->heap;
    const visit *visits = (const visit *)s->scratch->visits.data;
    size_t count = s->scratch->visits.size / sizeof *visits, size = lists->block_size, fetched = 0,
           ahead = BYTES_AHEAD / size + 1;
    float floors[MT_BLOCK_LANES];
    for (size_t i = 0; i < count; i++) {
        for (; fetched < MT_MIN(i + 1 + ahead, count); fetched++)
#pragma GCC unroll 4
            for (size_t at = 0; at < size; at += 64)
                __builtin_prefetch(lists->blocks + visits[fetched].block * size + at);
        visit v = visits[i];
        s->block.shift = s->shift + v.margin;
        uint32_t left = s->kernels->sift_block(lists->blocks + v.block * size, &s->block,
                                               *heap.values - v.base, floors) &
                        s->ivf->selected.lanes[v.block];
        mt_lead *lead = left ? mt_buffer_extend(&s->scratch->leads,
                                                (size_t)__builtin_popcount(left) * sizeof *lead)
                             : NULL;
        const float *factors = mt_lists_terms(lists, v.block) + MT_BLOCK_LANES;
        for (; lead && left; left &= left - 1, lead++) {
            uint32_t lane = (uint32_t)__builtin_ctz(left);
            float floor = floors[lane] + v.base,
                  ceiling = floor + (1 + OPTIMISM) * (factors[lane] * v.margin + s->outside_margin);
            *lead = (mt_lead){v.block * MT_BLOCK_LANES + lane, floor, ceiling, v.seen};
            mt_heap_offer(heap, ceiling);
        }
    }
}

static bool best_came_late(const scanner *s)
{
    const mt_lead *leads = (const mt_lead *)s->scratch->leads.data;
    float worst = *s->scratch->heap.values;
    size_t late = 0;
    for (size_t i = s->scratch->leads.size / sizeof *leads; i && leads[i - 1].seen > s->seen / 2;
         i--)
        late += leads[i - 1].ceiling <= worst;
    return worst == INFINITY || late * LATE_SHARE > s->ivf->limit;
}

static void add_strays(const scanner *s)
{
    const mt_lists *lists = s->ivf->lists;
    size_t list = lists->list_count - 1;
    for (uint32_t b = lists->firsts[list];
         s->ivf->selected.counts[list] && b < lists->firsts[list + 1]; b++) {
        const float *terms = mt_lists_terms(lists, b), *factors = terms + MT_BLOCK_LANES;
        for (uint32_t left = s->ivf->selected.lanes[b]; left; left &= left - 1) {
            uint32_t lane = (uint32_t)__builtin_ctz(left);
            mt_lead lead = {b * MT_BLOCK_LANES + lane,
                            .floor = s->constant + terms[lane] - 2 * factors[lane] * s->outside};
            if (lead.floor < *s->scratch->heap.values)
                mt_buffer_add(&s->scratch->leads, &lead, sizeof lead);
        }
    }
}

/* A product ranks rows alike at any scale of the query, so it is brought to that of the rows. */
static float scale_of(const mt_ivf *ivf, const mt_queries *queries, size_t query)
{
    const mt_quantiser_shape *shape = ivf->quantiser->shape;
    return shape->metric == MT_IP ? shape->typical_norm / (float)queries->norms[query] : 1;
}

VECTORISED bool mt_ivf_place(const mt_ivf *ivf, const mt_queries *queries, mt_ivf_scratch *scratch)
{
    if (!prepare(ivf, scratch))
        return false;
    size_t dim = queries->field->dim, width = ivf->quantiser->shape->width,
           count = scratch->placed = queries->count;
    for (size_t q = 0; q < count; q++) {
        float scale = scale_of(ivf, queries, q);
        for (size_t k = q * dim; k < (q + 1) * dim; k++)
            scratch->vectors[k] = queries->floats[k] * scale;
    }
    mt_quantiser_project(ivf->quantiser, scratch->vectors, count, scratch->points,
                         scratch->remainders, scratch->points + count * width);
    mt_points_narrow(scratch->points, count, width, &scratch->narrow);
    mt_assigner_multiply(ivf->centroids, scratch->narrow, count, scratch->products);
    return true;
}

static void begin(scanner *s, const mt_queries *queries, size_t query)
{
    const mt_ivf *ivf = s->ivf;
    const mt_quantiser_shape *shape = ivf->quantiser->shape;
    mt_ivf_scratch *scratch = s->scratch;
    mt_remainder remainder = scratch->remainders[query];
    s->point = scratch->points + query * shape->width;
    s->squared = s->kernels->squared_norm(s->point, shape->width);
    if (scratch->narrow.roundings[query].scale)
        s->wide_scale = mt_round_wide(s->point, shape->width, scratch->wide).scale;
    s->constant = remainder.outside - remainder.squared_norm;
    s->outside = sqrtf(remainder.outside);
    s->outside_margin =
        2 * ivf->caution * s->outside * sqrtf(shape->outside / (float)(shape->dim - shape->rank));
    scratch->cost_factor = shape->metric == MT_L2 ? 1 : 2 * scale_of(ivf, queries, query);

    size_t lists = 3 * ivf->budget * shape->list_count / (2 * ivf->selected.rows);
    s->order = (mt_list_order){
        scratch->keys, shape->list_count,
        .wave_size = MT_MIN(MT_MAX(lists, (size_t)SMALLEST_WAVE), (size_t)MT_LARGEST_WAVE)};
    float least = mt_assigner_costs(ivf->centroids, scratch->narrow, scratch->placed,
                                    scratch->products, query, ivf->list_terms, scratch->costs);
    mt_list_order_begin(&s->order, scratch->costs, least, ivf->selected.counts);
}

bool mt_ivf_scan(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                 mt_ivf_scratch *scratch)
{
    scanner s = {ivf, queries->kernels, .scratch = scratch};
    scratch->leads.size = 0;
    mt_heap_clear(scratch->heap);
    begin(&s, queries, query);
    make_tables(&s);
    for (size_t budget = ivf->budget; plan_visits(&s, budget); budget = s.seen + s.seen / 4 + 1) {
        scan_visits(&s);
        if (!best_came_late(&s))
            break;
    }
    add_strays(&s);
    scratch->best_below = *scratch->heap.values;
    return !scratch->leads.failed && !scratch->visits.failed;
}
