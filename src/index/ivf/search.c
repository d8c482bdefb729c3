/* Lists are scanned from the nearest on. A row's estimate has a standard error of about
 * factor * noise * |p - c|, and a row is a lead if its estimate less some of those could be among
 * the best. A query whose best rows keep coming late scans on, beyond its budget. */
#include "index/ivf/search.h"

#include <string.h>

#include "base/bitset.h"
#include "base/vectorised.h"

enum { BUCKETS = 1024, NO_LIST = UINT16_MAX, LINES_AHEAD = 8, TABLE_SIZE = 16, LATE_SHARE = 10 };

/* The best estimates are those that erred on the low side, so the true costs lie somewhat above. */
static const float OPTIMISM = 0.35F;

typedef struct {
    const mt_ivf *ivf;
    const mt_kernels *kernels;
    mt_ivf_scratch *scratch;
    mt_block_query block;
    float shift, table_noise;
    float constant, outside_margin; /* Of every cost. */
    float outside;                  /* The norm of what the point leaves out. */
    uint32_t seen;
} scanner;

static bool prepare(const mt_ivf *ivf, mt_ivf_scratch *s)
{
    const mt_quantiser_shape *shape = ivf->quantiser->shape;
    size_t entries = 2 * mt_quantiser_code_size(shape) * TABLE_SIZE;
    if (!s->heap.items) {
        s->heap = (mt_heap){MT_NEW(&s->arena, mt_tagged, ivf->limit), ivf->limit};
        s->vector = MT_NEW(&s->arena, float, shape->dim);
        s->point = MT_NEW(&s->arena, float, 2 * shape->width);
        s->entries = MT_NEW(&s->arena, float, entries);
        s->tables = MT_NEW(&s->arena, uint8_t, entries);
        s->wide = MT_NEW(&s->arena, int16_t, shape->width);
        s->distances = MT_NEW(&s->arena, float, shape->list_count);
        s->products = MT_NEW(&s->arena, int32_t, shape->list_count);
        s->order = MT_NEW(&s->arena, uint16_t, BUCKETS + shape->list_count);
    }
    return !s->arena.failed;
}

void mt_ivf_scratch_free(mt_ivf_scratch *scratch)
{
    mt_arena_release(&scratch->arena);
    mt_buffer_free(&scratch->leads);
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
        const float *part = s->scratch->point + t * span;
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

/* Chains the lists that have selected rows into buckets by distance, which is all the order needed.
 */
VECTORISED static void order_lists(const scanner *s)
{
    const mt_ivf *ivf = s->ivf;
    size_t count = ivf->quantiser->shape->list_count, width = ivf->quantiser->shape->width;
    float *restrict distances = s->scratch->distances,
                    squared = s->kernels->squared_norm(s->scratch->point, width), scale = 0;
    int32_t *restrict places = s->scratch->products;
    if (!isnan(mt_usable_norm(sqrtf(squared))))
        scale = 2 * mt_round_wide(s->scratch->point, width, s->scratch->wide).scale;
    s->kernels->row_dots(ivf->centroid_codes, count, s->scratch->wide, width, places);
    const float *restrict squares = ivf->centroid_squares, *restrict scales = ivf->centroid_scales,
                          *restrict lifts = ivf->quantiser->lifts;
    float low[8], high[8];
    for (size_t i = 0; i < count; i++)
        distances[i] = squared + squares[i] - scale * scales[i] * (float)places[i];
    for (size_t lane = 0; lane < 8; lane++)
        low[lane] = high[lane] = distances[lane] - lifts[lane];
    for (size_t i = 0; i < count; i += 8) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < 8; lane++) {
            float cost = distances[i + lane] - lifts[i + lane];
            low[lane] = MT_MIN(cost, low[lane]);
            high[lane] = MT_MAX(cost, high[lane]);
        }
    }
    for (size_t lane = 1; lane < 8; lane++) {
        low[0] = MT_MIN(low[0], low[lane]);
        high[0] = MT_MAX(high[0], high[lane]);
    }
    /* By the square root, so that a few far lists do not crowd the near ones into one bucket. */
    float least = low[0],
          per_cost = high[0] - least > 1e-30F
                         ? (float)((BUCKETS - 1) * (BUCKETS - 1)) / (high[0] - least)
                         : 0;
    for (size_t i = 0; i < count; i++)
        places[i] =
            (int32_t)sqrtf(fabsf(distances[i] - lifts[i] - least) * per_cost) & (BUCKETS - 1);
    uint16_t *heads = memset(s->scratch->order, 0xff, BUCKETS * sizeof *heads),
             *next = heads + BUCKETS;
    for (size_t list = 0; list < count; list++) {
        if (ivf->counts[list]) {
            next[list] = heads[places[list]];
            heads[places[list]] = (uint16_t)list;
        }
    }
}

static size_t next_list(const uint16_t *order, size_t list, size_t *bucket)
{
    list = list == NO_LIST ? NO_LIST : order[BUCKETS + list];
    while (list == NO_LIST && *bucket < BUCKETS)
        list = order[(*bucket)++];
    return list;
}

static void scan_list(scanner *s, size_t list)
{
    const mt_lists *lists = s->ivf->lists;
    mt_heap heap = s->scratch->heap;
    float distance = fmaxf(s->scratch->distances[list], 0),
          noise = mt_quantiser_levels(s->ivf->quantiser->shape).noise;
    float margin = s->ivf->caution * sqrtf(noise * noise * distance + s->table_noise);
    float base = distance + s->constant - s->outside_margin, floors[MT_BLOCK_LANES];
    s->block.shift = s->shift + margin;
    for (size_t b = lists->firsts[list]; b < lists->firsts[list + 1]; b++) {
        const uint8_t *block = lists->blocks + b * lists->block_size;
        const float *factors = mt_lists_terms(lists, b) + MT_BLOCK_LANES;
        for (uint32_t left =
                 s->kernels->sift_block(block, &s->block, heap.items->value - base, floors);
             left; left &= left - 1) {
            size_t lane = (size_t)__builtin_ctz(left);
            mt_lead lead = {lists->rows[b * MT_BLOCK_LANES + lane], floors[lane] + base};
            if (!mt_bits_get(s->ivf->selected, lead.row))
                continue;
            mt_heap_offer(heap, (mt_tagged){lead.floor + (1 + OPTIMISM) * (factors[lane] * margin +
                                                                           s->outside_margin),
                                            s->seen});
            mt_buffer_add(&s->scratch->leads, &lead, sizeof lead);
        }
    }
    s->seen += s->ivf->counts[list];
}

static bool best_came_late(const scanner *s)
{
    size_t late = 0;
    for (size_t i = 0; i < s->ivf->limit; i++)
        late += s->scratch->heap.items[i].tag > s->seen / 2;
    return late * LATE_SHARE > s->ivf->limit;
}

static void add_strays(const scanner *s)
{
    const mt_lists *lists = s->ivf->lists;
    size_t list = lists->list_count - 1;
    for (size_t b = lists->firsts[list]; s->ivf->counts[list] && b < lists->firsts[list + 1]; b++) {
        const float *terms = mt_lists_terms(lists, b), *factors = terms + MT_BLOCK_LANES;
        for (size_t lane = 0; lane < MT_BLOCK_LANES; lane++) {
            mt_lead lead = {lists->rows[b * MT_BLOCK_LANES + lane],
                            s->constant + terms[lane] - 2 * factors[lane] * s->outside};
            if (lead.floor < s->scratch->heap.items->value &&
                mt_bits_get(s->ivf->selected, lead.row))
                mt_buffer_add(&s->scratch->leads, &lead, sizeof lead);
        }
    }
}

/* A product ranks rows alike at any scale of the query, so it is brought to that of the rows. */
static void place_query(scanner *s, const mt_queries *queries, size_t query)
{
    const mt_quantiser_shape *shape = s->ivf->quantiser->shape;
    float scale = shape->metric == MT_IP ? shape->typical_norm / (float)queries->norms[query] : 1;
    for (size_t k = 0; k < shape->dim; k++)
        s->scratch->vector[k] = queries->floats[query * shape->dim + k] * scale;
    mt_remainder remainder;
    mt_quantiser_project(s->ivf->quantiser, s->scratch->vector, 1, s->scratch->point, &remainder,
                         s->scratch->point + shape->width);
    s->constant = remainder.outside - remainder.squared_norm;
    s->outside = sqrtf(remainder.outside);
    s->outside_margin = 2 * s->ivf->caution * s->outside *
                        sqrtf(shape->outside / (float)(shape->dim - shape->rank));
    s->scratch->cost_factor = shape->metric == MT_L2 ? 1 : 2 * scale;
}

bool mt_ivf_scan(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                 mt_ivf_scratch *scratch)
{
    if (!prepare(ivf, scratch))
        return false;
    scanner s = {ivf, queries->kernels, .scratch = scratch};
    scratch->leads.size = 0;
    mt_heap_clear(scratch->heap);
    place_query(&s, queries, query);
    make_tables(&s);
    order_lists(&s);
    size_t bucket = 0, budget = ivf->budget;
    for (size_t list = next_list(scratch->order, NO_LIST, &bucket), next; list != NO_LIST;
         list = next) {
        if ((next = next_list(scratch->order, list, &bucket)) != NO_LIST) {
            __builtin_prefetch(ivf->lists->rows +
                               (size_t)ivf->lists->firsts[next] * MT_BLOCK_LANES);
            for (size_t line = 0; line < LINES_AHEAD; line++)
                __builtin_prefetch(ivf->lists->blocks +
                                   ivf->lists->firsts[next] * ivf->lists->block_size + 64 * line);
        }
        scan_list(&s, list);
        if (s.seen >= budget && !best_came_late(&s))
            break;
        budget = s.seen >= budget ? s.seen + s.seen / 4 : budget;
    }
    add_strays(&s);
    scratch->best_below = scratch->heap.items->value;
    return !scratch->leads.failed;
}
