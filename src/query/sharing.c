/* The site's lock guards the list of riders. Of those that can share a scan, only the oldest
 * starts one. */
#include "query/sharing.h"

#include <math.h>

#include "base/interrupt.h"

/* A smaller scan is over before waiting for it could pay. */
enum { FEWEST_ELEMENTS = 8 << 20, LARGEST_LIMIT = 256, MOST_RIDERS = 64 };

typedef struct mt_rider {
    struct mt_rider *newer;
    const mt_probe *probe;
    size_t limit;
    mt_interrupt interrupt;
    mt_hits *out;
    mt_err *err;
    pthread_cond_t turn;
    bool aboard, arrived;
    mt_code outcome;
} rider;

typedef struct {
    rider *riders[MOST_RIDERS];
    size_t count;
} party;

static bool may_share(const mt_probe *probe, size_t limit)
{
    const mt_selection *selection = &probe->selection;
    return probe->queries.count == 1 && probe->queries.floats && !probe->effort.approximate &&
           !probe->keeps_copies && probe->min_cost == -INFINITY && probe->max_cost == INFINITY &&
           !selection->filter && !selection->only && !selection->excluded &&
           limit <= LARGEST_LIMIT &&
           selection->version->rows * probe->queries.field->dim >= FEWEST_ELEMENTS;
}

/* The first, from `from` on, that can share a scan with the probe. */
static rider *next_alike(rider *from, const mt_probe *probe)
{
    while (from && (from->probe->selection.version != probe->selection.version ||
                    from->probe->queries.field != probe->queries.field ||
                    from->probe->queries.metric != probe->queries.metric))
        from = from->newer;
    return from;
}

static void leave(mt_site *site, const rider *r)
{
    rider **link = &site->riders;
    while (*link != r)
        link = &(*link)->newer;
    *link = r->newer;
}

static bool all_interrupted(void *context)
{
    const party *p = context;
    for (size_t i = 0; i < p->count; i++)
        if (!mt_is_interrupted(p->riders[i]->interrupt))
            return false;
    return true;
}

static mt_code scan_together(party *p, mt_arena *arena, mt_hits *hits, mt_err *err)
{
    mt_probe probe = *p->riders[0]->probe;
    const mt_field *field = probe.queries.field;
    mt_bytes vectors[MOST_RIDERS];
    size_t limit = 0;
    for (size_t i = 0; i < p->count; i++) {
        vectors[i] = (mt_bytes){(const uint8_t *)p->riders[i]->probe->queries.floats,
                                field->dim * sizeof(float)};
        limit = MT_MAX(limit, p->riders[i]->limit);
    }
    MT_TRY(mt_queries_prepare(field, probe.queries.metric, MT_FLOAT_VECTOR, vectors, p->count,
                              arena, &probe.queries, err));
    mt_thread_interrupt = (mt_interrupt){all_interrupted, p};
    mt_code rc = mt_probe_nearest(&probe, limit, hits, err);
    mt_thread_interrupt = p->riders[0]->interrupt;
    return rc;
}

static mt_code hand_over(const mt_hits *hits, size_t query, const rider *r)
{
    size_t first = mt_hits_start(hits, query),
           end = MT_MIN(mt_hits_start(hits, query + 1), first + r->limit);
    r->out->descending = hits->descending;
    for (size_t i = first; i < end; i++)
        mt_hits_add(r->out, mt_hits_at(hits, i));
    mt_hits_end_query(r->out);
    return mt_hits_check(r->out, r->err);
}

static void scan(party *p)
{
    rider *driver = p->riders[0];
    if (p->count == 1) {
        driver->outcome = mt_probe_nearest(driver->probe, driver->limit, driver->out, driver->err);
        return;
    }
    mt_arena arena = {0};
    mt_hits hits = {0};
    mt_err err;
    mt_code rc = scan_together(p, &arena, &hits, &err);
    for (size_t i = 0; i < p->count; i++)
        p->riders[i]->outcome =
            rc ? (*p->riders[i]->err = err).code : hand_over(&hits, i, p->riders[i]);
    mt_hits_free(&hits);
    mt_arena_release(&arena);
}

/* With the lock held, which it gives up meanwhile. */
static void drive(mt_site *site, rider *driver)
{
    party p = {{driver}, 1};
    for (rider *r = driver; p.count < MOST_RIDERS && (r = next_alike(r->newer, driver->probe));)
        (p.riders[p.count++] = r)->aboard = true;
    pthread_mutex_unlock(&site->lock);
    scan(&p);
    pthread_mutex_lock(&site->lock);
    site->shared_searches += p.count - 1;
    for (size_t i = 0; i < p.count; i++) {
        leave(site, p.riders[i]);
        p.riders[i]->arrived = true;
        pthread_cond_signal(&p.riders[i]->turn);
    }
}

mt_code mt_probe_nearest_shared(const mt_probe *probe, size_t limit, mt_hits *out, mt_err *err)
{
    if (!may_share(probe, limit))
        return mt_probe_nearest(probe, limit, out, err);
    mt_site *site = probe->selection.version->site;
    rider self = {
        NULL, probe, limit, mt_thread_interrupt, out, err, .turn = PTHREAD_COND_INITIALIZER};
    mt_err interruption; /* The driver may be writing to `err`. */
    pthread_mutex_lock(&site->lock);
    rider **end = &site->riders;
    while (*end)
        end = &(*end)->newer;
    *end = &self;
    while (!self.arrived) {
        if (next_alike(site->riders, probe) == &self) {
            drive(site, &self);
        } else if (mt_wait_interruptibly(&self.turn, &site->lock, &interruption) && !self.aboard) {
            self.outcome = (*err = interruption).code;
            leave(site, &self);
            break;
        }
    }
    rider *oldest = next_alike(site->riders, probe);
    if (oldest)
        pthread_cond_signal(&oldest->turn);
    pthread_mutex_unlock(&site->lock);
    return self.outcome;
}
