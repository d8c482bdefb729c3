#include "query/selection.h"

#include "base/bitset.h"
#include "model/column.h"

/* Blocks start on word boundaries. They are large, since a row group that straddles two of them
 * is decoded twice when its column is not in memory. */
enum { MAX_BLOCK_ROWS = 65536, BLOCK_BYTES = 16 << 20, PROBES_PER_ROW_SCANNED = 16 };

typedef struct {
    uint64_t *selected;
    mt_column *scratch, *views; /* For each of the filter's fields. */
} lane_state;

typedef struct {
    const mt_selection *selection;
    mt_block_visitor *visit;
    void *context;
    const mt_field *const *fields;
    size_t field_count;
    mt_block *blocks;
    size_t block_count;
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

/* Segments are cut into equal blocks, so that no thread is left with a long last one. */
static mt_code cut_blocks(walker *w, size_t most_rows, mt_arena *arena, mt_err *err)
{
    const mt_version *version = w->selection->version;
    for (size_t s = 0; s < version->segment_count; s++) {
        const mt_segment *segment = version->segments[s];
        if (segment->live_rows == 0 || !may_match(segment, w->selection->filter))
            continue;
        size_t words = mt_bits_words(segment->rows), parts = (words - 1) / (most_rows / 64) + 1;
        size_t step = ((words - 1) / parts + 1) * 64;
        for (size_t first = 0; first < segment->rows; first += step) {
            if (!(w->blocks = mt_arena_grow(arena, w->blocks, w->block_count, sizeof *w->blocks)))
                return mt_out_of_memory(err);
            w->blocks[w->block_count++] =
                (mt_block){segment, (uint32_t)s, first, MT_MIN(step, segment->rows - first), NULL};
        }
    }
    return MT_OK;
}

static bool any_selected(const mt_block *block)
{
    return mt_bits_next(block->selected, block->rows, 0) < block->rows;
}

static mt_code walk_block(void *context, size_t index, size_t lane, mt_err *err)
{
    const walker *w = context;
    const mt_selection *selection = w->selection;
    const lane_state *state = &w->lanes[lane];
    mt_block block = w->blocks[index];
    const uint64_t *excluded =
        selection->excluded ? selection->excluded[block.segment_index] : NULL;
    for (size_t i = 0, word = block.first / 64; i < mt_bits_words(block.rows); i++, word++)
        state->selected[i] = block.segment->live[word] & ~(excluded ? excluded[word] : 0);
    block.selected = state->selected;

    if (selection->filter && any_selected(&block)) {
        for (size_t i = 0; i < w->field_count; i++) {
            mt_pinned view;
            MT_TRY(mt_segment_view(block.segment, w->fields[i], block.first, block.rows,
                                   &state->scratch[i], &view, err));
            state->views[i] = view.values;
        }
        MT_TRY(mt_filter_run(selection->filter, state->views, block.rows, state->selected, err));
    }
    return any_selected(&block) ? w->visit(w->context, &block, lane, err) : MT_OK;
}

static bool prepare_lane(const walker *w, size_t most_rows, mt_arena *arena, lane_state *state)
{
    *state = (lane_state){MT_NEW(arena, uint64_t, most_rows / 64),
                          MT_NEW(arena, mt_column, w->field_count),
                          MT_NEW(arena, mt_column, w->field_count)};
    bool ready = !arena->failed;
    for (size_t i = 0; ready && i < w->field_count; i++)
        ready = mt_column_init(&state->scratch[i], w->fields[i]);
    return ready;
}

mt_code mt_selection_walk(const mt_selection *selection, size_t row_size, mt_block_visitor *visit,
                          void *context, mt_err *err)
{
    mt_pool *pool = selection->version->site->pool;
    size_t lanes = mt_pool_lanes(pool);
    size_t most_rows =
        64 * mt_bits_words(MT_MIN((size_t)MAX_BLOCK_ROWS, BLOCK_BYTES / MT_MAX(row_size, 1)));
    mt_arena arena = {0};
    walker w = {selection, visit, context, .lanes = MT_NEW(&arena, lane_state, lanes)};
    if (selection->filter)
        w.field_count = mt_filter_fields(selection->filter, &w.fields);

    mt_code rc = w.lanes ? cut_blocks(&w, most_rows, &arena, err) : mt_out_of_memory(err);
    for (size_t lane = 0; !rc && lane < lanes; lane++)
        if (!prepare_lane(&w, most_rows, &arena, &w.lanes[lane]))
            rc = mt_out_of_memory(err);
    if (!rc)
        rc = mt_pool_run(pool, w.block_count, walk_block, &w, err);
    for (size_t lane = 0; w.lanes && lane < lanes; lane++)
        for (size_t i = 0; w.lanes[lane].scratch && i < w.field_count; i++)
            mt_column_free(&w.lanes[lane].scratch[i]);
    mt_arena_release(&arena);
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
