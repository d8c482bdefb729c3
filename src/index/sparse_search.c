/* MaxScore (Turtle and Flood, 1995), a window of rows at a time. Terms that together cannot reach
 * the score to beat are minor. Only the others' postings are read, and the minor ones are looked up
 * for as long as a row still has a chance. */
#include "index/sparse_search.h"

#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "model/sparse.h"

/* The first windows are short, since the score to beat rises fastest there. */
enum { FIRST_WINDOW = 1024, LARGEST_WINDOW = 64 * 64 };

typedef struct {
    const mt_posting *next, *end; /* For reading or looking up. */
    const mt_posting *scored;     /* For a row's final score. */
    double weight;
    double bound; /* On what it adds, and once the terms are ordered, with all before it. */
} cursor;

typedef struct {
    const mt_sparse_index *index;
    const mt_queries *queries;
    size_t query;
    const uint64_t *selected;
    const mt_scan_sink *sink;
    cursor *terms, **by_bound;
    size_t count, minor;
    double slack; /* For sums in another order. */
    double needed;
    uint64_t *touched;
    double *sums; /* Of the window's rows that are touched. */
} searcher;

static inline double gain(const searcher *s, const cursor *term, mt_posting posting)
{
    return term->weight *
           (s->queries->metric == MT_BM25
                ? mt_bm25_part(s->queries->bm25, posting.value, s->index->lengths[posting.row])
                : posting.value);
}

/* The first posting at the row or after it. */
static inline const mt_posting *seek(const mt_posting *from, const mt_posting *end, uint32_t row)
{
    size_t step = 1, left = (size_t)(end - from);
    for (; step <= left && from[step - 1].row < row; step *= 2) {
        from += step;
        left -= step;
    }
    for (left = MT_MIN(left, step - 1); left > 1; left -= left / 2)
        from += from[left / 2 - 1].row < row ? left / 2 : 0;
    return from + (left && from->row < row);
}

static int compare_bounds(const void *a, const void *b)
{
    return MT_ORDER((*(cursor *const *)a)->bound, (*(cursor *const *)b)->bound);
}

static void open_terms(searcher *s)
{
    mt_bytes vector = s->queries->vectors[s->query];
    for (size_t i = 0; i < mt_sparse_count(vector); i++) {
        mt_sparse_entry entry = mt_sparse_at(vector, i);
        const mt_posting_list *term = mt_sparse_index_slot(s->index, entry.index);
        if (!term->count)
            continue;
        double least = term->least, most = term->most;
        if (s->queries->metric == MT_BM25) { /* Counts that are no counts have no bound. */
            most = least > 0 && term->thinnest > 0
                       ? mt_bm25_part(s->queries->bm25, most, most * term->thinnest) * (1 + 1e-6)
                       : INFINITY;
            least = 0;
        }
        const mt_posting *first = s->index->postings + term->start;
        s->by_bound[s->count] = &s->terms[s->count];
        s->terms[s->count++] = (cursor){first, first + term->count, first, entry.value,
                                        fmax(fmax(entry.value * least, entry.value * most), 0)};
        s->slack += 1e-12 * fabs((double)entry.value) * fmax(fabs(least), fabs(most));
    }
    qsort(s->by_bound, s->count, sizeof *s->by_bound, compare_bounds);
    for (size_t i = 1; i < s->count; i++)
        s->by_bound[i]->bound += s->by_bound[i - 1]->bound;
}

/* A score that rounds to the worst one of interest is still needed. */
static void raise_need(searcher *s)
{
    double score = -(double)s->sink->worst[s->query];
    s->needed = score - fabs(score) * 0x1p-22 - s->slack - 1e-44;
}

/* Again in the order of the terms, so that a row has one score. */
static bool judge(searcher *s, uint32_t row)
{
    double sum = 0;
    for (cursor *term = s->terms; term < s->terms + s->count; term++)
        if ((term->scored = seek(term->scored, term->end, row)) < term->end &&
            term->scored->row == row)
            sum += gain(s, term, *term->scored);
    float cost = mt_metric_flip(MT_IP, (float)sum);
    if (!(cost <= s->sink->worst[s->query]))
        return true;
    bool taken = s->sink->offer(s->sink->context, s->query, row, cost);
    raise_need(s);
    return taken;
}

/* Gives how many selected rows the major terms have. */
static size_t add_major_terms(searcher *s, size_t first, size_t size, uint16_t *places)
{
    uint64_t words = 0; /* Those of `touched` that have a bit. */
    memset(s->touched, 0, size / 8);
    for (size_t i = s->minor; i < s->count; i++) {
        cursor *term = s->by_bound[i];
        const mt_posting *posting = term->next;
        for (; posting < term->end && posting->row < first + size; posting++) {
            size_t place = posting->row - first;
            double before = mt_bits_get(s->touched, place) ? s->sums[place] : 0;
            s->sums[place] = before + gain(s, term, *posting);
            mt_bits_set(s->touched, place);
            words |= UINT64_C(1) << place / 64;
        }
        term->next = posting;
    }
    size_t count = 0;
    for (; words; words &= words - 1) {
        size_t word = (size_t)__builtin_ctzll(words);
        for (uint64_t left = s->touched[word] & s->selected[first / 64 + word]; left;
             left &= left - 1)
            places[count++] = (uint16_t)(64 * word + (size_t)__builtin_ctzll(left));
    }
    return count;
}

static size_t keep_reaching(const searcher *s, double needed, uint16_t *places, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        places[kept] = places[i];
        kept += !(s->sums[places[i]] < needed);
    }
    return kept;
}

/* The look-ups halve their ranges in step and without a branch, so they overlap in the processor.
 */
static void add_minor_term(searcher *s, cursor *term, size_t first, const uint16_t *places,
                           size_t count)
{
    term->next = seek(term->next, term->end, (uint32_t)first + places[0]);
    size_t span =
        MT_MIN((size_t)(term->end - term->next), (size_t)(places[count - 1] - places[0] + 1));
    const mt_posting *postings = term->next;
    uint16_t at[LARGEST_WINDOW];
    memset(at, 0, count * sizeof *at);
    for (size_t left = span; left > 1; left -= left / 2)
        for (size_t i = 0; i < count; i++)
            at[i] += (uint16_t)(left / 2 &
                                -(size_t)(postings[at[i] + left / 2].row <= first + places[i]));
    for (size_t i = 0; span && i < count; i++)
        if (postings[at[i]].row == first + places[i])
            s->sums[places[i]] += gain(s, term, postings[at[i]]);
}

static bool search_window(searcher *s, size_t first, size_t size)
{
    uint16_t places[LARGEST_WINDOW];
    size_t count = add_major_terms(s, first, size, places);
    for (size_t i = s->minor;
         i-- > 0 && (count = keep_reaching(s, s->needed - s->by_bound[i]->bound, places, count));)
        add_minor_term(s, s->by_bound[i], first, places, count);
    for (size_t i = 0; i < count; i++)
        if (!(s->sums[places[i]] < s->needed) && !judge(s, (uint32_t)first + places[i]))
            return false;
    return true;
}

static bool search(searcher *s)
{
    open_terms(s);
    raise_need(s);
    for (size_t size = FIRST_WINDOW;; size = MT_MIN(2 * size, (size_t)LARGEST_WINDOW)) {
        while (s->minor < s->count && s->by_bound[s->minor]->bound < s->needed)
            s->minor++;
        size_t first = SIZE_MAX;
        for (size_t i = s->minor; i < s->count; i++)
            if (s->by_bound[i]->next < s->by_bound[i]->end)
                first = MT_MIN(first, (size_t)s->by_bound[i]->next->row);
        if (first == SIZE_MAX)
            return true;
        if (!search_window(s, first / 64 * 64, size))
            return false;
    }
}

mt_code mt_sparse_search(const mt_sparse_index *index, const mt_queries *queries, size_t query,
                         const uint64_t *selected, const mt_scan_sink *sink, mt_err *err)
{
    size_t most = mt_sparse_count(queries->vectors[query]) + 1;
    uint64_t touched[LARGEST_WINDOW / 64];
    double sums[LARGEST_WINDOW];
    searcher s = {index,
                  queries,
                  query,
                  selected,
                  sink,
                  malloc(most * sizeof *s.terms),
                  .by_bound = malloc(most * sizeof *s.by_bound),
                  .touched = touched,
                  sums};
    bool complete = s.terms && s.by_bound && search(&s);
    free(s.terms);
    free(s.by_bound);
    return complete ? MT_OK : mt_out_of_memory(err);
}

void mt_sparse_sample(const mt_sparse_index *index, const mt_queries *queries, mt_sparse_entry term,
                      const uint64_t *selected, float *best, size_t count)
{
    const mt_posting_list *list = mt_sparse_index_slot(index, term.index);
    searcher s = {index, .queries = queries};
    for (size_t i = 0; i < list->count; i++) {
        mt_posting posting = index->postings[list->start + i];
        float score = (float)gain(&s, &(cursor){.weight = term.value}, posting);
        if (!(score > best[count - 1]) || !mt_bits_get(selected, posting.row))
            continue;
        size_t at = count - 1;
        for (; at && best[at - 1] < score; at--)
            best[at] = best[at - 1];
        best[at] = score;
    }
}
