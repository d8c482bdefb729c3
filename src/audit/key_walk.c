#include "audit/key_walk.h"

#include <stdlib.h>

#include "base/bitset.h"

typedef struct mt_key_run {
    const mt_segment *segment;
    uint32_t index, row;
    uint32_t *order; /* NULL if the rows ascend as they are. */
    size_t taken;
    mt_key key;
} run;

static int compare_rows(const void *a, const void *b, void *segment)
{
    return mt_key_compare(mt_segment_key(segment, *(const uint32_t *)a),
                          mt_segment_key(segment, *(const uint32_t *)b));
}

static bool advance(run *r)
{
    if (r->taken == r->segment->live_rows)
        return false;
    r->row = r->order ? r->order[r->taken]
                      : (uint32_t)mt_bits_next(r->segment->live, r->segment->rows,
                                               r->taken ? r->row + 1 : 0);
    r->key = mt_segment_key(r->segment, r->row);
    r->taken++;
    return true;
}

static mt_code start_run(void *runs, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    run *r = (run *)runs + index;
    const mt_segment *segment = r->segment;
    if (!segment->keys_ascend) {
        if (!(r->order = malloc(segment->live_rows * sizeof *r->order)))
            return mt_out_of_memory(err);
        size_t count = 0;
        MT_EACH_BIT (row, segment->live, segment->rows)
            r->order[count++] = (uint32_t)row;
        qsort_r(r->order, count, sizeof *r->order, compare_rows, (void *)segment);
    }
    advance(r);
    return MT_OK;
}

static void swap(run *a, run *b)
{
    run held = *a;
    *a = *b;
    *b = held;
}

static void sink(mt_key_walk *walk, size_t at)
{
    run *runs = walk->runs;
    for (size_t child; (child = 2 * at + 1) < walk->left; at = child) {
        child += child + 1 < walk->left && mt_key_compare(runs[child + 1].key, runs[child].key) < 0;
        if (mt_key_compare(runs[at].key, runs[child].key) <= 0)
            break;
        swap(&runs[at], &runs[child]);
    }
}

mt_code mt_key_walk_open(const mt_version *version, mt_key_walk *out, mt_err *err)
{
    *out =
        (mt_key_walk){.version = version, .runs = calloc(version->segment_count + 1, sizeof(run))};
    if (!out->runs)
        return mt_out_of_memory(err);
    for (uint32_t s = 0; s < version->segment_count; s++)
        if (version->segments[s]->live_rows)
            out->runs[out->left++] = (run){version->segments[s], .index = s};
    MT_TRY(mt_pool_run(version->site->pool, out->left, start_run, out->runs, err));
    for (size_t at = out->left / 2; at-- > 0;)
        sink(out, at);
    return MT_OK;
}

void mt_key_walk_close(mt_key_walk *walk)
{
    for (size_t i = 0; walk->runs && i < walk->version->segment_count; i++)
        free(walk->runs[i].order);
    free(walk->runs);
    *walk = (mt_key_walk){0};
}

bool mt_key_walk_next(mt_key_walk *walk)
{
    run *top = walk->runs;
    for (walk->copies = 0;
         walk->left && (!walk->copies || mt_key_compare(top->key, walk->newest.key) == 0);
         walk->copies++) {
        mt_hit hit = {top->key, mt_segment_time(top->segment, top->row), top->index, top->row, 0};
        if (!walk->copies || mt_hit_compare_ages(&hit, &walk->newest) < 0)
            walk->newest = hit;
        if (!advance(top))
            swap(top, &walk->runs[--walk->left]);
        sink(walk, 0);
    }
    return walk->copies;
}
