/* Turns columns into levels and values, and those into pages. */
#include <zlib.h>

#include "base/text.h"
#include "codec/parquet/format.h"
#include "codec/parquet/thrift.h"
#include "codec/parquet/writer.h"

/* A page ends with the row that takes it to either bound. */
enum { MOST_PAGE_BYTES = 1 << 20, MOST_PAGE_ROWS = 1 << 16, LARGEST_ROW = 256 << 20 };

/* Only runs are written, as zstd shrinks what repeats in them. */
typedef struct {
    mt_buffer *out;
    unsigned level;
    size_t length;
} level_run;

typedef struct {
    const mt_parquet_output *column;
    level_run repetitions, definitions;
    mt_buffer *values;
    size_t levels, booleans;
    bool stray_null;
} page;

static void end_run(level_run *run)
{
    if (run->length) {
        mt_buffer_add_varint(run->out, run->length << 1);
        mt_buffer_add_byte(run->out, (uint8_t)run->level);
    }
    run->length = 0;
}

static void extend_run(level_run *run, unsigned level, size_t count)
{
    if (count && level != run->level) {
        end_run(run);
        run->level = level;
    }
    run->length += count;
}

static void add_values(page *p, const mt_column *values, size_t first, size_t end)
{
    mt_parquet_type type = p->column->leaf.type;
    if (values->width && type != MT_PARQUET_BOOLEAN &&
        (type != MT_PARQUET_INT32 || values->width == sizeof(int32_t))) {
        mt_buffer_add(p->values, mt_column_bytes(values, first).data,
                      (end - first) * values->width);
        return;
    }
    for (size_t row = first; row < end; row++) {
        mt_bytes value = mt_column_bytes(values, row);
        if (type == MT_PARQUET_INT32) {
            mt_buffer_add(p->values, &(int32_t){(int32_t)mt_column_int(values, row)},
                          sizeof(int32_t));
        } else if (type == MT_PARQUET_BOOLEAN) {
            if (p->booleans % 8 == 0)
                mt_buffer_add_byte(p->values, 0);
            if (!p->values->failed)
                p->values->data[p->values->size - 1] |=
                    (uint8_t)((value.data[0] != 0) << p->booleans++ % 8);
        } else {
            mt_buffer_add(p->values, &(uint32_t){(uint32_t)value.size}, sizeof(uint32_t));
            mt_buffer_add(p->values, value.data, value.size);
        }
    }
}

/* Adds rows of a column that lies inside `depth` lists. Only the first may start an outer list. */
static void shred(page *p, const mt_column *column, size_t first, size_t end, unsigned depth,
                  unsigned repetition, unsigned definition)
{
    unsigned optional = p->column->optional >> depth & 1;
    bool list = column->layout == MT_LAYOUT_LIST;
    for (size_t row = first, count; row < end; row += count, repetition = depth) {
        bool null = mt_column_is_null(column, row);
        count = list || column->valid ? 1 : end - row;
        p->stray_null |= null && !optional;
        if (list && !null && column->offsets[row] < column->offsets[row + 1]) {
            shred(p, column->child, (size_t)column->offsets[row], (size_t)column->offsets[row + 1],
                  depth + 1, repetition, definition + optional + 1);
            continue;
        }
        extend_run(&p->repetitions, repetition, 1);
        extend_run(&p->repetitions, depth, count - 1);
        extend_run(&p->definitions, definition + (null ? 0 : optional), count);
        p->levels += count;
        if (!list && !null)
            add_values(p, column, row, row + count);
    }
}

static void add_levels(level_run *run, mt_buffer *body)
{
    end_run(run);
    mt_buffer_add(body, &(uint32_t){(uint32_t)run->out->size}, sizeof(uint32_t));
    mt_buffer_add(body, run->out->data, run->out->size);
    body->failed |= run->out->failed;
}

static mt_code write_page(mt_parquet_group *g, page *p, mt_parquet_written *chunk, mt_err *err)
{
    const mt_parquet_output *column = p->column;
    g->body.size = g->compressed.size = 0;
    if (column->leaf.list_depth)
        add_levels(&p->repetitions, &g->body);
    if (column->leaf.list_depth || column->optional)
        add_levels(&p->definitions, &g->body);
    size_t size = g->body.size + g->values.size, start = g->pages.size;
    if (size > MT_PARQUET_MAX_PAGE_SIZE)
        return mt_fail(err, MT_ETOOLARGE, "a row has more values than a page can hold");
    if (!column->uncompressed)
        mt_buffer_add(&g->body, g->values.data, g->values.size);
    if (g->body.failed || g->values.failed)
        return mt_out_of_memory(err);
    if (!column->uncompressed)
        MT_TRY(mt_compress_zstd(&g->compressor, mt_buffer_bytes(&g->body), &g->compressed, err));

    mt_thrift_writer header = {.out = &g->pages};
    mt_thrift_put_i32(&header, HEADER_TYPE, PAGE_DATA);
    mt_thrift_put_i32(&header, HEADER_UNCOMPRESSED_SIZE, (int32_t)size);
    mt_thrift_put_i32(&header, HEADER_STORED_SIZE,
                      (int32_t)(column->uncompressed ? size : g->compressed.size));
    if (!column->uncompressed)
        mt_thrift_put_i32(&header, HEADER_CRC,
                          (int32_t)crc32_z(0, g->compressed.data, g->compressed.size));
    mt_thrift_writer details = mt_thrift_put_struct(&header, HEADER_DATA);
    mt_thrift_put_i32(&details, DATA_VALUES, (int32_t)p->levels);
    mt_thrift_put_i32(&details, DATA_ENCODING, ENCODING_PLAIN);
    mt_thrift_put_i32(&details, DATA_DEFINITION_ENCODING, ENCODING_RLE);
    mt_thrift_put_i32(&details, DATA_REPETITION_ENCODING, ENCODING_RLE);
    mt_thrift_end(&details);
    mt_thrift_end(&header);
    chunk->uncompressed_size += g->pages.size - start + size;
    if (column->uncompressed) {
        mt_buffer_add(&g->pages, g->body.data, g->body.size);
        mt_buffer_add(&g->pages, g->values.data, g->values.size);
    }
    mt_buffer_add(&g->pages, g->compressed.data, g->compressed.size);
    chunk->stored_size += g->pages.size - start;
    chunk->values += p->levels;
    return mt_buffer_check(&g->pages, err);
}

static mt_code check_layout(const mt_parquet_output *column, mt_err *err)
{
    const mt_parquet_leaf *leaf = &column->leaf;
    const mt_column *values = column->values;
    unsigned depth = 0;
    for (; values->layout == MT_LAYOUT_LIST; values = values->child)
        depth++;
    size_t width = column->meaning == MT_PARQUET_AS_INT8 ? 1
                   : column->meaning == MT_PARQUET_AS_INT16
                       ? 2
                       : mt_parquet_type_width(leaf->type, leaf->width);
    bool strings = leaf->type == MT_PARQUET_BYTE_ARRAY;
    if (depth != leaf->list_depth || leaf->in_struct || leaf->type == MT_PARQUET_INT96 ||
        values->layout != (strings ? MT_LAYOUT_BYTES : MT_LAYOUT_FIXED) || values->width != width ||
        width > MT_PARQUET_MAX_VALUE_WIDTH || (leaf->is_string && !strings))
        return mt_fail(err, MT_EPARAM, "its values cannot be written as %s",
                       mt_parquet_type_name(leaf->type));
    return MT_OK;
}

static size_t row_size(const mt_column *column, size_t row)
{
    size_t end = row + 1;
    for (; column && column->layout != MT_LAYOUT_FIXED; column = column->child) {
        row = (size_t)column->offsets[row];
        end = (size_t)column->offsets[end];
    }
    return (end - row) * (column ? column->width : 1);
}

static mt_code write_chunk(mt_parquet_group *g, const mt_parquet_output *column, size_t row,
                           size_t end, mt_err *err)
{
    MT_TRY(check_layout(column, err));
    mt_parquet_written chunk = {0};
    while (row < end) {
        g->repetitions.size = g->definitions.size = g->values.size = 0;
        page p = {column, {.out = &g->repetitions}, {.out = &g->definitions}, .values = &g->values};
        for (size_t last = MT_MIN(end, row + MOST_PAGE_ROWS);
             row < last && g->values.size < MOST_PAGE_BYTES; row++) {
            if (row_size(column->values, row) > LARGEST_ROW)
                return mt_fail(err, MT_ETOOLARGE, "a row is over the limit of %d bytes",
                               LARGEST_ROW);
            shred(&p, column->values, row, row + 1, 0, 0, 0);
            if (p.stray_null)
                return mt_fail(err, MT_EPARAM, "it is required, but row %zu is null", row);
        }
        MT_TRY(write_page(g, &p, &chunk, err));
    }
    mt_buffer_add(&g->chunks, &chunk, sizeof chunk);
    return mt_buffer_check(&g->chunks, err);
}

mt_code mt_parquet_group_encode(const mt_parquet_output *columns, size_t count, size_t first_row,
                                size_t end_row, mt_parquet_group *out, mt_err *err)
{
    out->pages.size = out->chunks.size = 0;
    out->rows = end_row - first_row;
    for (size_t i = 0; i < count; i++)
        if (write_chunk(out, &columns[i], first_row, end_row, err))
            return mt_wrap(err, "Parquet column \"%.*s\" (leaf %zu)",
                           MT_QUOTE(mt_text(columns[i].leaf.name)), i);
    return MT_OK;
}

void mt_parquet_group_free(mt_parquet_group *group)
{
    mt_buffer *buffers[] = {&group->pages,       &group->chunks, &group->repetitions,
                            &group->definitions, &group->values, &group->body,
                            &group->compressed};
    for (size_t i = 0; i < MT_COUNT(buffers); i++)
        mt_buffer_free(buffers[i]);
    mt_compressor_free(&group->compressor);
}
