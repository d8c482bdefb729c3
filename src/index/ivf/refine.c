/* Leads are costed from their sketches, roughly in the order of their floors, until the floors pass
 * the costs that have been found. */
#include "index/ivf/search.h"

enum { BATCH = 8, STAGES = 8 };

/* Rounding errs evenly within half a step, and independently in each coordinate, so a product errs
 * by 0.29 steps times the query's norm. This is 3.5 times that. */
static const float LIKELY_STEPS = 1;

typedef struct {
    const mt_ivf *ivf;
    const mt_queries *queries;
    size_t query, size;
    mt_heap ceilings;
    mt_lead *batch[BATCH];
    const int8_t *codes[BATCH];
    size_t count;
} refiner;

static void flush(refiner *r)
{
    int32_t products[BATCH];
    size_t tiled = r->count;
    for (; tiled % MT_TILE_ROWS; tiled++)
        r->codes[tiled] = r->codes[0];
    r->queries->kernels->row_dots(r->codes, tiled, r->queries->wide + r->query * r->size, r->size,
                                  0, products);
    for (size_t i = 0; i < r->count; i++) {
        const mt_sketch_row *row = mt_sketch_row_of(r->codes[i]);
        float error = MT_MIN(row->rounding.error, LIKELY_STEPS * row->rounding.scale);
        mt_cost_range range = mt_cost_range_of(r->queries, r->query, row, products[i], error);
        mt_heap_offer(r->ceilings, range.ceiling);
        r->batch[i]->floor = range.floor;
    }
    r->count = 0;
}

static void add(refiner *r, mt_lead *lead)
{
    size_t member = mt_lists_member_of(r->ivf->lists, lead->row);
    const mt_sketch_row *row =
        mt_sketch_at(r->ivf->sketches[member], lead->row - r->ivf->lists->starts[member]);
    for (size_t at = 0; at < sizeof *row + r->size + 63; at += 64)
        __builtin_prefetch((const uint8_t *)row + at);
    r->batch[r->count] = lead;
    r->codes[r->count++] = row->codes;
    if (r->count == BATCH)
        flush(r);
}

/* Moves the leads whose floor is at most the limit to the front. Gives their end. */
static mt_lead *bring_forward(mt_lead *leads, const mt_lead *end, float limit)
{
    for (mt_lead *next = leads; next < end; next++) {
        mt_lead lead = *next;
        *next = *leads;
        *leads = lead;
        leads += !(lead.floor > limit);
    }
    return leads;
}

float mt_ivf_refine(const mt_ivf *ivf, const mt_queries *queries, size_t query,
                    mt_ivf_scratch *scratch)
{
    if (!scratch->leads.size)
        return INFINITY;
    refiner r = {ivf, queries, query, mt_code_size(queries->field->dim), .ceilings = scratch->heap};
    mt_lead *leads = (mt_lead *)scratch->leads.data, *done = leads;
    mt_lead *end =
        bring_forward(leads, leads + scratch->leads.size / sizeof *leads, scratch->best_below);
    float lowest = scratch->best_below;
    for (mt_lead *lead = leads; lead < end; lead++) {
        lead->row = ivf->lists->rows[lead->row];
        lowest = lead->floor < lowest && lead->floor > -INFINITY ? lead->floor : lowest;
    }
    mt_heap_clear(r.ceilings);
    for (int stage = 1; stage <= STAGES && done < end; stage++) {
        float reach = stage < STAGES
                          ? lowest + (scratch->best_below - lowest) * (float)stage / STAGES
                          : INFINITY;
        float found = *r.ceilings.values * scratch->cost_factor;
        for (mt_lead *stop = bring_forward(done, end, MT_MIN(reach, found)); done < stop; done++)
            add(&r, done);
        flush(&r);
        if (found <= reach)
            break;
    }
    scratch->leads.size =
        (size_t)(bring_forward(leads, done, *r.ceilings.values) - leads) * sizeof *leads;
    return *r.ceilings.values;
}
