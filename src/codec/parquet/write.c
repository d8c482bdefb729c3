/* A whole file in memory. */
#include "base/text.h"
#include "codec/parquet/writer.h"

/* A row group ends with the row that takes it to either bound. */
enum { MOST_GROUP_BYTES = 32 << 20, MOST_GROUP_ROWS = 1 << 20 };

static size_t end_of_group(const mt_parquet_output *columns, size_t count, size_t row,
                           size_t most_bytes)
{
    size_t last = MT_MIN(columns->values->rows, row + MOST_GROUP_ROWS);
    for (size_t bytes = 0; row < last && bytes < most_bytes; row++)
        for (const mt_parquet_output *c = columns; c < columns + count; c++)
            bytes += c->values->layout == MT_LAYOUT_BYTES ? 4 + mt_column_bytes(c->values, row).size
                                                          : c->values->width;
    return row;
}

static mt_code write_file(mt_parquet_footer *footer, size_t group_bytes, mt_parquet_group *group,
                          mt_buffer *out, mt_err *err)
{
    const mt_parquet_output *columns = footer->columns;
    size_t count = footer->column_count, rows = count ? columns->values->rows : 0;
    for (size_t i = 0; i < count; i++)
        if (columns[i].values->rows != rows)
            return mt_fail(
                err, MT_EPARAM,
                "Parquet column \"%.*s\" (leaf %zu): it has %zu rows, but the first column has %zu",
                MT_QUOTE(mt_text(columns[i].leaf.name)), i, columns[i].values->rows, rows);
    mt_bytes start = mt_parquet_footer_begin(footer);
    mt_buffer_add(out, start.data, start.size);
    for (size_t row = 0; row < rows; row += group->rows) {
        MT_TRY(mt_parquet_group_encode(columns, count, row,
                                       end_of_group(columns, count, row, group_bytes), group, err));
        mt_parquet_footer_add(footer, group);
        mt_buffer_add(out, group->pages.data, group->pages.size);
    }
    return mt_parquet_footer_write(footer, out, err);
}

mt_code mt_parquet_write(const mt_parquet_output *columns, size_t count, size_t group_bytes,
                         mt_buffer *out, mt_err *err)
{
    mt_parquet_footer footer = {columns, .column_count = count};
    mt_parquet_group group = {0};
    size_t start = out->size;
    mt_code rc =
        write_file(&footer, group_bytes ? group_bytes : MOST_GROUP_BYTES, &group, out, err);
    if (rc)
        out->size = start;
    mt_parquet_group_free(&group);
    mt_parquet_footer_free(&footer);
    return rc;
}
