#include "query/selection.h"

#include "base/bitset.h"
#include "model/column.h"
#include "model/type.h"

/* Blocks are large, since a filter's row group that straddles two of them is decoded twice when
 * its column is not in memory. */
enum {
    MAX_BLOCK_ROWS = 65536,
    BLOCK_BYTES = 16 << 20,
    PROBES_PER_ROW_SCANNED = 16,
    MILVUS_ROW_GROUP_SIZE = 1 << 20
};

/* Rows that one task walks. Its block starts at the word boundary before them. */
typedef struct {
    uint32_t segment_index;
    size_t start, end;
    size_t bytes; /* What it reads from the source. */
} span;

typedef struct {
    uint64_t *selected;
    mt_window *windows; /* For each of the filter's fields. */
    mt_column *views;
} lane_state;

typedef struct {
    const mt_selection *selection;
    const mt_field *vectors;
    mt_block_visitor *visit;
    void *context;
    const mt_field *const *fields;
    size_t field_count;
    mt_arena arena;
    span *spans;
    size_t span_count, most_rows;
    bool streams;
    lane_state *lanes;
} walker;

static bool may_match(const mt_segment *segment, const mt_filter *filter)
{
    const mt_value *keys;
    size_t count;
    if (!filter || !mt_filter_keys(filter, &keys, &count) ||
        count > segment->rows / PROBES_PER_ROW_SCANNED + 64)
        return true;
    for (size_t i = 0; i < count; i++)
        if (mt_segment_may_hold(segment, mt_key_of_value(keys[i])))
            return true;
    return false;
}

static void add_span(walker *w, span s)
{
    span *spans = mt_arena_grow(&w->arena, w->spans, w->span_count, sizeof *spans);
    if (spans)
        (w->spans = spans)[w->span_count++] = s;
    w->most_rows = MT_MAX(w->most_rows, s.end - s.start / 64 * 64);
    w->streams |= s.bytes > 0;
}

/* A sample may be absent or miss the large values. Stored sizes hide what a dictionary expands to,
 * but a row group that another follows was full. */
static mt_code row_size(const mt_version *version, const mt_segment *segment, const mt_field *field,
                        size_t *out, mt_err *err)
{
    *out = mt_version_row_size(version, field);
    if (mt_type_width(field->type, field->dim))
        return MT_OK;
    mt_chunks chunks;
    MT_TRY(mt_resolver_chunks(mt_columns_resolver(segment->columns), field, &chunks, err));
    size_t total = 0;
    for (size_t i = 0; i < chunks.count; i++)
        total += MT_MAX(mt_chunk_bytes(&chunks.items[i]),
                        *out == 1 && i + 1 < chunks.count ? (size_t)MILVUS_ROW_GROUP_SIZE : 0);
    *out = MT_MAX(*out, total / segment->rows);
    return MT_OK;
}

/* Equal spans, so that no thread is left with a long last one. */
static mt_code cut_evenly(walker *w, uint32_t index, mt_err *err)
{
    const mt_version *version = w->selection->version;
    const mt_segment *segment = version->segments[index];
    size_t streamed = 0, most_rows = MAX_BLOCK_ROWS, size;
    for (size_t i = 0; i < w->field_count; i++) {
        if (mt_segment_streams(segment, w->fields[i])) {
            MT_TRY(row_size(version, segment, w->fields[i], &size, err));
            streamed += size;
        }
    }
    if (streamed)
        most_rows = MT_MIN(most_rows, mt_site_task_size(version->site) / streamed + 1);
    if (w->vectors)
        most_rows = MT_MIN(most_rows, BLOCK_BYTES / mt_version_row_size(version, w->vectors) + 1);
    size_t words = mt_bits_words(segment->rows), parts = (words - 1) / mt_bits_words(most_rows) + 1;
    size_t step = ((words - 1) / parts + 1) * 64;
    for (size_t first = 0; first < segment->rows; first += step)
        add_span(w, (span){index, first, MT_MIN(first + step, segment->rows), step * streamed});
    return MT_OK;
}

/* Whole row groups, so that each is fetched and decoded once. */
static void cut_at_chunks(walker *w, uint32_t index, mt_chunks chunks)
{
    size_t most = mt_site_task_size(w->selection->version->site);
    span s = {.segment_index = index};
    for (const mt_chunk *c = chunks.items; c < chunks.items + chunks.count; c++) {
        if (s.bytes && s.bytes + mt_chunk_bytes(c) > most) {
            add_span(w, s);
            s = (span){index, s.end, s.end, 0};
        }
        s.end += c->rows;
        s.bytes += mt_chunk_bytes(c);
    }
    add_span(w, s);
}

static bool is_walked(const walker *w, const mt_segment *segment)
{
    return segment->live_rows && may_match(segment, w->selection->filter);
}

static mt_code find_chunks(const walker *w, size_t index, mt_chunks *out, mt_err *err)
{
    const mt_segment *segment = w->selection->version->segments[index];
    *out = (mt_chunks){0};
    return w->vectors && segment->live_rows && mt_segment_streams(segment, w->vectors)
               ? mt_resolver_chunks(mt_columns_resolver(segment->columns), w->vectors, out, err)
               : MT_OK;
}

static bool streams_any(const walker *w, const mt_segment *segment)
{
    bool streams = w->vectors && mt_segment_streams(segment, w->vectors);
    for (size_t i = 0; !streams && i < w->field_count; i++)
        streams = mt_segment_streams(segment, w->fields[i]);
    return streams;
}

static mt_code read_footers(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const walker *w = context;
    const mt_segment *segment = w->selection->version->segments[index];
    mt_chunks chunks;
    if (!is_walked(w, segment))
        return MT_OK;
    for (size_t i = 0; i < w->field_count; i++)
        if (mt_segment_streams(segment, w->fields[i]))
            MT_TRY(mt_resolver_chunks(mt_columns_resolver(segment->columns), w->fields[i], &chunks,
                                      err));
    return find_chunks(w, index, &chunks, err);
}

static mt_code cut_spans(walker *w, mt_err *err)
{
    const mt_version *version = w->selection->version;
    for (uint32_t s = 0; s < version->segment_count; s++) {
        mt_chunks chunks;
        if (!is_walked(w, version->segments[s]))
            continue;
        MT_TRY(find_chunks(w, s, &chunks, err));
        if (chunks.count)
            cut_at_chunks(w, s, chunks);
        else
            MT_TRY(cut_evenly(w, s, err));
    }
    return mt_arena_check(&w->arena, err);
}

static bool any_selected(const mt_block *block)
{
    return mt_bits_next(block->selected, block->rows, 0) < block->rows;
}

static mt_code filter_block(const walker *w, const mt_block *block, const lane_state *state,
                            mt_err *err)
{
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < w->field_count; i++) {
        rc = mt_window_open(block->segment, w->fields[i], block->first, block->rows, 0,
                            &state->windows[i], err);
        state->views[i] = state->windows[i].rows.values;
    }
    if (!rc)
        rc = mt_filter_run(w->selection->filter, state->views, block->rows, state->selected, err);
    for (size_t i = 0; i < w->field_count; i++)
        mt_window_close(&state->windows[i]);
    return rc;
}

static mt_code visit_block(const walker *w, mt_block block, size_t unused, size_t lane, mt_err *err)
{
    if (w->selection->filter)
        MT_TRY(filter_block(w, &block, &w->lanes[lane], err));
    if (!any_selected(&block))
        return MT_OK;
    mt_window window = {0};
    block.vectors = &window.rows;
    mt_code rc = w->vectors ? mt_window_open(block.segment, w->vectors, block.first, block.rows,
                                             unused, &window, err)
                            : MT_OK;
    if (!rc)
        rc = w->visit(w->context, &block, lane, err);
    mt_window_close(&window);
    return rc;
}

static mt_code walk_span(void *context, size_t index, size_t lane, mt_err *err)
{
    const walker *w = context;
    const mt_selection *selection = w->selection;
    uint64_t *selected = w->lanes[lane].selected;
    span s = w->spans[index];
    size_t unused = s.start % 64, first = s.start - unused, words = mt_bits_words(s.end - first);
    mt_block block = {selection->version->segments[s.segment_index], s.segment_index, first,
                      s.end - first, .selected = selected};
    const uint64_t *excluded = selection->excluded ? selection->excluded[s.segment_index] : NULL;
    for (size_t i = 0, word = first / 64; i < words; i++, word++)
        selected[i] = block.segment->live[word] & ~(excluded ? excluded[word] : 0);
    selected[0] &= UINT64_MAX << unused;
    selected[words - 1] &= UINT64_MAX >> (64 * words - block.rows);
    if (!any_selected(&block))
        return MT_OK;
    mt_site_begin_task(block.segment->site, selection->version->store, s.bytes);
    mt_code rc = visit_block(w, block, unused, lane, err);
    mt_site_end_task(block.segment->site, selection->version->store, s.bytes);
    return rc;
}

static mt_code walk(walker *w, mt_err *err)
{
    const mt_version *version = w->selection->version;
    if (w->selection->filter)
        w->field_count = mt_filter_fields(w->selection->filter, &w->fields);
    bool streams = false;
    for (size_t s = 0; !streams && s < version->segment_count; s++)
        streams = streams_any(w, version->segments[s]);
    if (streams)
        MT_TRY(mt_pool_run(version->readers, version->segment_count, read_footers, w, err));
    MT_TRY(cut_spans(w, err));
    mt_pool *pool = w->streams ? version->readers : version->site->pool;
    w->lanes = MT_NEW(&w->arena, lane_state, mt_pool_lanes(pool));
    for (size_t lane = 0; w->lanes && lane < mt_pool_lanes(pool); lane++)
        w->lanes[lane] = (lane_state){MT_NEW(&w->arena, uint64_t, mt_bits_words(w->most_rows)),
                                      MT_NEW(&w->arena, mt_window, w->field_count),
                                      MT_NEW(&w->arena, mt_column, w->field_count)};
    MT_TRY(mt_arena_check(&w->arena, err));
    return mt_pool_run(pool, w->span_count, walk_span, w, err);
}

static mt_code mark_block(void *marks, const mt_block *block, size_t lane, mt_err *err)
{
    (void)lane, (void)err;
    uint64_t *words = ((uint64_t **)marks)[block->segment_index] + block->first / 64;
    for (size_t i = 0; i < mt_bits_words(block->rows); i++)
        words[i] |= block->selected[i];
    return MT_OK;
}

mt_code mt_selection_mark(const mt_selection *selection, uint64_t **marks, mt_err *err)
{
    return mt_selection_walk(selection, NULL, mark_block, marks, err);
}

/* Vectors from the source come in blocks far smaller than a scalar's row group, so the filter runs
 * first, over blocks of its own. */
static mt_code filter_first(const mt_selection *selection, mt_arena *arena, mt_selection *out,
                            mt_err *err)
{
    mt_version *version = selection->version;
    uint64_t **rows = MT_NEW(arena, uint64_t *, version->segment_count);
    for (size_t s = 0; rows && s < version->segment_count; s++)
        rows[s] = MT_NEW(arena, uint64_t, mt_bits_words(version->segments[s]->rows));
    if (!rows || arena->failed)
        return mt_out_of_memory(err);
    MT_TRY(mt_selection_mark(selection, rows, err));
    for (size_t s = 0; s < version->segment_count; s++)
        for (size_t i = 0; i < mt_bits_words(version->segments[s]->rows); i++)
            rows[s][i] = ~rows[s][i];
    *out = (mt_selection){version, NULL, (const uint64_t *const *)rows};
    return MT_OK;
}

mt_code mt_selection_walk(const mt_selection *selection, const mt_field *vectors,
                          mt_block_visitor *visit, void *context, mt_err *err)
{
    const mt_version *version = selection->version;
    mt_selection chosen = *selection;
    walker w = {&chosen, vectors, visit, .context = context};
    bool streams = false;
    for (size_t s = 0; vectors && !streams && s < version->segment_count; s++)
        streams = mt_segment_streams(version->segments[s], vectors);
    mt_code rc =
        streams && selection->filter ? filter_first(selection, &w.arena, &chosen, err) : MT_OK;
    if (!rc)
        rc = walk(&w, err);
    mt_arena_release(&w.arena);
    return rc;
}

mt_code mt_filter_of_keys(const mt_version *version, const mt_value *keys, size_t count,
                          mt_filter **out, mt_err *err)
{
    mt_buffer text = {0};
    mt_buffer_format(&text, "%s in {keys}", version->key->name);
    mt_template list = {"keys", {MT_VALUE_LIST, .list = {keys, count}}};
    mt_filter_scope scope = {.schema = &version->schema, .templates = &list, .template_count = 1};
    *out = NULL;
    mt_code rc = text.failed ? mt_out_of_memory(err)
                             : mt_filter_compile(mt_buffer_bytes(&text), &scope, out, err);
    mt_buffer_free(&text);
    return rc;
}
