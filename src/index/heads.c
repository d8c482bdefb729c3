#include "index/heads.h"

#include <math.h>

#include "index/distance.h"

enum {
    FEWEST_ROWS = 4096, /* With fewer, rounding the queries again costs more than it spares. */
    /* In products of codes within a panel: for each of a survivor's, and besides. */
    SURVIVOR_CODE_COST = 6,
    SURVIVOR_COST = 5000,
    MOST_SETBACKS = 6,
};

static mt_head prepare(const mt_queries *queries, size_t length, mt_arena *arena)
{
    size_t dim = queries->field->dim;
    mt_head head = {mt_narrow_new(queries->count, length, arena),
                    MT_NEW(arena, float, queries->count)};
    for (size_t q = 0; !arena->failed && q < queries->count; q++) {
        const float *query = queries->floats + q * dim;
        double norm = length < dim ? mt_exact_norm(query, length) : queries->norms[q];
        if (isnan(mt_usable_norm(norm))) /* Its codes stay zero. */
            head.narrow.roundings[q].error = (float)norm;
        else
            mt_narrow_set(&head.narrow, q, queries->kernels, query, length);
        head.tails[q] = (float)mt_exact_norm(query + length, dim - length);
    }
    return head;
}

mt_heads mt_heads_prepare(const mt_queries *queries, size_t rows, mt_arena *arena)
{
    mt_heads heads = {0};
    size_t dim = queries->field->dim, most = rows < FEWEST_ROWS ? 1 : MT_MOST_HEADS;
    if (!queries->wide || queries->count < MT_FEWEST_NARROW_QUERIES)
        return heads;
    for (size_t eighths = 8; eighths > 8 - most; eighths--) {
        size_t size = mt_code_size(dim * eighths / 8);
        if (!heads.count || size < heads.items[heads.count - 1].narrow.size)
            heads.items[heads.count++] = prepare(queries, MT_MIN(size, dim), arena);
    }
    return heads;
}

mt_heads mt_heads_from(const mt_heads *heads, size_t first_query)
{
    mt_heads rest = *heads;
    for (mt_head *head = rest.items; head < rest.items + rest.count; head++)
        *head = (mt_head){mt_narrow_from(head->narrow, first_query), head->tails + first_query};
    return rest;
}

/* A head is too short if its survivors cost more than it spares over the next longer one. */
void mt_head_choose(mt_head_choice *choice, const mt_heads *heads, size_t queries, size_t survivors)
{
    float whole = (float)heads->items->narrow.size,
          load = (float)survivors * (SURVIVOR_CODE_COST + SURVIVOR_COST / whole) /
                 (float)(queries * MT_PANEL_ROWS);
    const mt_head *head = &heads->items[choice->head];
    choice->load += (load - choice->load) / 8;
    choice->calm++;
    if (choice->head &&
        choice->load > 1.3F * (float)(head[-1].narrow.size - head->narrow.size) / whole)
        *choice = (mt_head_choice){choice->head - 1,
                                   .setbacks = MT_MIN(choice->setbacks + 1, (size_t)MOST_SETBACKS)};
    else if (choice->head + 1 < heads->count && choice->calm > 4U << choice->setbacks &&
             choice->load < 0.5F * (float)(head->narrow.size - head[1].narrow.size) / whole)
        *choice = (mt_head_choice){choice->head + 1, .setbacks = choice->setbacks};
}
