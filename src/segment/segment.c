#include "segment/segment.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "model/column.h"
#include "model/schema.h"

void mt_segment_release(mt_segment *segment)
{
    if (!segment || atomic_fetch_sub(&segment->references, 1) > 1)
        return;
    if (segment->live)
        mt_site_refund_essential(segment->site, mt_bits_words(segment->rows) * sizeof(uint64_t));
    free(segment->live);
    mt_columns_release(segment->columns);
    free(segment);
}

bool mt_segment_may_hold(const mt_segment *segment, mt_key key)
{
    return segment->keys ? mt_columns_may_hold(segment->columns, key)
                         : mt_virtual_key_names(key.number, segment->id);
}

static mt_code add_virtual_keys(const mt_segment *segment, const uint32_t *rows, size_t first,
                                size_t count, mt_column *out, mt_err *err)
{
    if (!mt_column_reserve(out, count, 0))
        return mt_out_of_memory(err);
    int64_t *keys = (int64_t *)out->data + out->rows;
    for (size_t i = 0; i < count; i++)
        keys[i] = mt_virtual_key(segment->id, rows ? rows[i] : first + i);
    out->rows += count;
    return MT_OK;
}

mt_code mt_segment_view(const mt_segment *segment, const mt_field *field, size_t first,
                        size_t count, mt_column *scratch, mt_pinned *out, mt_err *err)
{
    const mt_pinned *pinned = mt_columns_pinned(segment->columns, field);
    if (pinned) {
        *out = (mt_pinned){mt_column_slice(&pinned->values, first, count),
                           mt_sketch_slice(&pinned->sketch, field->dim, first)};
        return MT_OK;
    }
    mt_column_clear(scratch);
    if (mt_field_is_virtual_key(field))
        MT_TRY(add_virtual_keys(segment, NULL, first, count, scratch, err));
    else
        MT_TRY(mt_resolver_read(mt_columns_resolver(segment->columns), field, first, count, scratch,
                                err));
    *out = (mt_pinned){.values = mt_column_slice(scratch, 0, count)};
    return MT_OK;
}

mt_code mt_segment_take(const mt_segment *segment, const mt_field *field, const uint32_t *rows,
                        size_t count, mt_column *out, mt_err *err)
{
    if (mt_field_is_virtual_key(field))
        return add_virtual_keys(segment, rows, 0, count, out, err);
    const mt_pinned *pinned = mt_columns_pinned(segment->columns, field);
    if (!pinned)
        return mt_resolver_take(mt_columns_resolver(segment->columns), field, rows, count, out,
                                err);
    for (size_t i = 0; i < count; i++)
        if (!mt_column_add_rows(out, &pinned->values, rows[i], 1))
            return mt_out_of_memory(err);
    return MT_OK;
}
