#include "segment/sketches.h"

#include <stdlib.h>

#include "model/column.h"
#include "model/type.h"
#include "segment/backlog.h"

enum {
    SMALLEST_CACHED = 1 << 20, /* A row group, which is decoded about as fast as an entry opens. */
    LOCAL_TASK = 1 << 20,      /* Its rows stay in the processor's cache. */
};

mt_pinned *mt_segment_pinned_sketch(const mt_segment *segment, const mt_field *field)
{
    return mt_sketch_suits(field)
               ? mt_pins_find(mt_columns_pins(segment->columns), field->id | MT_SKETCH_PIN)
               : NULL;
}

bool mt_originals_are_cached(const mt_segment *segment, const mt_field *field)
{
    mt_pinned *pinned = mt_segment_pinned_sketch(segment, field);
    bool cached = pinned && pinned->originals;
    mt_pinned_release(pinned);
    return cached;
}

bool mt_originals_read(const mt_segment *segment, const mt_field *field, size_t first, size_t count,
                       mt_column *out)
{
    mt_pinned *pinned = mt_segment_pinned_sketch(segment, field);
    bool read =
        pinned && pinned->originals && mt_row_file_read(pinned->originals, first, count, out);
    mt_pinned_release(pinned);
    return read;
}

size_t mt_originals_take(const mt_segment *segment, const mt_field *field, const uint32_t *rows,
                         size_t count, mt_column *out)
{
    mt_pinned *pinned = mt_segment_pinned_sketch(segment, field);
    size_t taken = 0;
    while (pinned && pinned->originals && taken < count &&
           mt_row_file_read(pinned->originals, rows[taken], 1, out))
        taken++;
    mt_pinned_release(pinned);
    return taken;
}

typedef struct {
    const mt_segment *segment;
    const mt_field *field;
    mt_progress *progress;
    mt_resolver *resolver;
    mt_chunks chunks;
    size_t chunks_per_task;
    mt_pinned *values; /* If the vectors are in memory. */
    mt_sketch sketch;  /* Each of these two, if it is to be filled. */
    mt_row_file *draft;
} maker;

static mt_code take_in(const maker *m, size_t first, size_t count, mt_err *err)
{
    mt_column read = {0};
    mt_code rc = MT_OK;
    size_t skip = m->values ? first % 8 : 0;
    if (m->values)
        read = mt_column_slice(&m->values->values, first - skip, count + skip);
    else
        rc = mt_column_init(&read, m->field)
                 ? mt_resolver_read(m->resolver, m->field, first, count, &read, err)
                 : mt_out_of_memory(err);
    if (!rc && m->sketch.rows)
        mt_sketch_fill(m->sketch, m->field, first, &read, skip);
    if (!rc && m->draft && !m->values)
        mt_row_file_write(m->draft, first, &read);
    mt_column_free(&read);
    return rc;
}

static mt_code make_part(void *context, size_t task, size_t lane, mt_err *err)
{
    (void)lane;
    const maker *m = context;
    size_t chunk = task * m->chunks_per_task, next = chunk + m->chunks_per_task;
    size_t first = m->chunks.items[chunk].first_row;
    size_t count =
        (next < m->chunks.count ? m->chunks.items[next].first_row : m->segment->rows) - first;
    size_t bytes = m->values ? 0 : count * mt_type_width(m->field->type, m->field->dim);
    mt_store *store = mt_columns_store(m->segment->columns);
    MT_TRY(mt_site_begin_task(m->segment->site, store, bytes, err));
    mt_code rc = take_in(m, first, count, err);
    mt_site_end_task(m->segment->site, store, bytes);
    return rc ? rc : mt_progress_step(m->progress, 0, err);
}

static mt_code make(maker *m, mt_err *err)
{
    const mt_segment *segment = m->segment;
    mt_store *store = mt_columns_store(segment->columns);
    if (m->chunks.count == 0) { /* The field is younger than the segment. */
        for (size_t row = 0; m->sketch.rows && row < segment->rows; row++)
            mt_sketch_set_null(m->sketch, row);
        return MT_OK;
    }
    size_t chunk_bytes =
        segment->rows / m->chunks.count * mt_type_width(m->field->type, m->field->dim);
    m->chunks_per_task =
        MT_MAX((store->readers ? mt_site_task_size(segment->site) : LOCAL_TASK) / chunk_bytes, 1);
    return mt_pool_run(m->values ? segment->site->pool : mt_store_pool(store, segment->site->pool),
                       (m->chunks.count - 1) / m->chunks_per_task + 1, make_part, m, err);
}

/* Vectors that go into the cache decoded need not go there as they are stored too. */
static mt_code read_vectors(maker *m, bool into_memory, mt_err *err)
{
    mt_columns *columns = m->segment->columns;
    mt_store *store = mt_columns_store(columns);
    mt_resolver *uncached = NULL;
    if (m->draft && store->readers) {
        MT_TRY(mt_resolver_open(store, m->segment->site->data, mt_columns_fragment(columns),
                                &uncached, err));
        mt_resolver_read_once(uncached);
    }
    m->resolver = uncached ? uncached : mt_columns_resolver(columns);
    mt_code rc = into_memory
                     ? mt_columns_pin_through(columns, m->resolver, m->field, m->progress, err)
                     : MT_OK;
    m->values = mt_columns_pinned(columns, m->field);
    if (!rc && (m->sketch.rows || (m->draft && !m->values)))
        rc = make(m, err);
    mt_resolver_close(uncached);
    return rc;
}

/* What is in memory is written later, and a draft that was written on the way ends here. */
static void leave_to_cache(const maker *m, mt_lineage sketch, bool made, mt_pinned *out)
{
    mt_unwritten later = {.sketch_name = m->sketch.rows ? sketch : (mt_lineage){0}};
    if (made && m->draft && m->values) {
        later.vectors = mt_pinned_share(m->values);
        later.draft = m->draft;
    } else if (m->draft && mt_row_file_finish(m->draft, made)) {
        out->originals = m->draft;
    } else {
        mt_row_file_close(m->draft);
    }
    if (made && (later.vectors || later.sketch_name.known)) {
        later.sketch = mt_pinned_share(out);
        mt_backlog_add(m->segment->site, later);
    }
}

static mt_code fill(maker *m, mt_sketch_wish wish, size_t size, mt_pinned *out, mt_err *err)
{
    const mt_segment *segment = m->segment;
    mt_cache *cache = mt_access_cache(segment->site->access);
    size_t width = mt_type_width(m->field->type, m->field->dim);
    mt_lineage column;
    MT_TRY(mt_lineage_of(segment, m->field, &column, err));
    MT_TRY(mt_resolver_chunks(mt_columns_resolver(segment->columns), m->field, &m->chunks, err));
    column.known &= m->chunks.count && segment->rows * width >= SMALLEST_CACHED;
    mt_lineage sketch = mt_lineage_derive(column, "sketch", NULL, 0),
               rows = mt_lineage_derive(column, "rows", NULL, 0);

    if (!sketch.known || !mt_cache_map(cache, sketch.digest, size, &out->blob)) {
        if (wish == MT_SKETCH_IF_CACHED ||
            (wish == MT_SKETCH_TO_CACHE && !(sketch.known && mt_cache_admits(cache, size))))
            return MT_OK;
        if (!(out->blob = (mt_blob){mt_alloc_rows(size), size, false}).data)
            return mt_out_of_memory(err);
        m->sketch = (mt_sketch){out->blob.data, mt_code_size(m->field->dim)};
    }
    out->sketch = (mt_sketch){out->blob.data, mt_code_size(m->field->dim)};
    rows.known &= !(segment->site->vectors_in_memory && wish == MT_SKETCH_WITH_VECTORS);
    if (rows.known)
        out->originals = mt_row_file_open(cache, rows.digest, segment->rows, width);
    if (rows.known && !out->originals && wish >= MT_SKETCH_TO_SERVE)
        m->draft = mt_row_file_create(cache, rows.digest, segment->rows, width);
    mt_code rc = read_vectors(m, !out->originals && wish == MT_SKETCH_WITH_VECTORS, err);
    leave_to_cache(m, sketch, !rc, out);
    mt_pinned_release(m->values);
    return rc;
}

mt_code mt_segment_sketch(const mt_segment *segment, const mt_field *field, mt_sketch_wish wish,
                          mt_progress *progress, mt_err *err)
{
    size_t size = segment->rows * mt_sketch_row_size(field->dim);
    mt_pinned *pinned = mt_segment_pinned_sketch(segment, field);
    mt_code rc = MT_OK;
    if (!pinned) {
        MT_TRY(mt_pins_reserve(mt_columns_pins(segment->columns), field->id | MT_SKETCH_PIN, size,
                               false, &pinned, err));
        if (pinned &&
            !(rc = fill(&(maker){segment, field, .progress = progress}, wish, size, pinned, err)) &&
            pinned->sketch.rows)
            mt_pins_keep(pinned, size);
    }
    mt_pinned_release(pinned);
    return rc;
}
