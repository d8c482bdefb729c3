#include "segment/sparse_index.h"

mt_pinned *mt_segment_sparse_index(const mt_segment *segment, const mt_field *field)
{
    return mt_pins_find(mt_columns_pins(segment->columns), field->id | MT_SKETCH_PIN);
}

typedef struct {
    mt_pinned *pinned;
    bool fits;
} builder;

static mt_code count_rows(void *context, size_t first, const mt_column *vectors, bool *more,
                          mt_err *err)
{
    (void)first;
    builder *b = context;
    mt_sparse_index *index = &b->pinned->sparse;
    if (!mt_sparse_index_count(index, vectors))
        return mt_out_of_memory(err);
    *more = b->fits = mt_pins_grow(b->pinned, mt_sparse_index_memory(index));
    return MT_OK;
}

static mt_code fill_rows(void *context, size_t first, const mt_column *vectors, bool *more,
                         mt_err *err)
{
    (void)more, (void)err;
    mt_sparse_index_fill(&((builder *)context)->pinned->sparse, first, vectors);
    return MT_OK;
}

static mt_code build(builder *b, const mt_segment *segment, const mt_field *field, size_t row_size,
                     mt_progress *progress, mt_err *err)
{
    MT_TRY(mt_segment_read_all(segment, field, row_size, progress, count_rows, b, err));
    if (!b->fits)
        return MT_OK;
    if (!mt_sparse_index_make_room(&b->pinned->sparse))
        return mt_out_of_memory(err);
    MT_TRY(mt_segment_read_all(segment, field, row_size, progress, fill_rows, b, err));
    mt_pins_keep(b->pinned, mt_sparse_index_memory(&b->pinned->sparse));
    return MT_OK;
}

mt_code mt_segment_index_sparse(const mt_segment *segment, const mt_field *field, size_t row_size,
                                mt_progress *progress, mt_err *err)
{
    builder b = {.pinned = mt_segment_sparse_index(segment, field)};
    mt_code rc = MT_OK;
    if (!b.pinned &&
        !(rc = mt_pins_reserve(mt_columns_pins(segment->columns), field->id | MT_SKETCH_PIN, 0,
                               false, &b.pinned, err)) &&
        b.pinned)
        rc = build(&b, segment, field, row_size, progress, err);
    mt_pinned_release(b.pinned);
    return rc;
}
