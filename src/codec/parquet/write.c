/* Writes flat columns as PLAIN values in zstd pages of version 1, which every reader knows. */
#include <zlib.h>

#include "base/text.h"
#include "codec/compression.h"
#include "codec/parquet/format.h"
#include "codec/parquet/thrift.h"

/* A page or row group ends with the row that takes it to either bound. */
enum {
    MOST_PAGE_BYTES = 1 << 20,
    MOST_PAGE_ROWS = 1 << 16,
    MOST_GROUP_BYTES = 32 << 20,
    MOST_GROUP_ROWS = 1 << 20,
    LARGEST_VALUE = MT_PARQUET_MAX_PAGE_SIZE / 2,
    FORMAT_VERSION = 1,
};

typedef struct {
    const mt_parquet_output *columns;
    size_t column_count, rows, group_bytes;
    mt_buffer *out;
    size_t file_start;
    mt_buffer groups; /* The footer's list of row groups, built as they are written. */
    size_t group_count;
    mt_buffer body, compressed;
    mt_compressor compressor;
} file_writer;

typedef struct {
    size_t first, end;
} row_range;

static mt_code check_column(const mt_parquet_output *column, size_t rows, mt_err *err)
{
    const mt_parquet_leaf *leaf = &column->leaf;
    const mt_column *values = column->values;
    if (leaf->list_depth || leaf->in_struct || leaf->type == MT_PARQUET_INT96)
        return mt_fail(err, MT_EPARAM, "lists, structs and INT96 cannot be written");
    bool strings = leaf->type == MT_PARQUET_BYTE_ARRAY;
    if (values->layout != (strings ? MT_LAYOUT_BYTES : MT_LAYOUT_FIXED) ||
        values->width != mt_parquet_type_width(leaf->type, leaf->width) ||
        values->width > MT_PARQUET_MAX_VALUE_WIDTH || (leaf->is_string && !strings))
        return mt_fail(err, MT_EPARAM, "its values cannot be written as %s",
                       mt_parquet_type_name(leaf->type));
    if (values->rows != rows)
        return mt_fail(err, MT_EPARAM, "it has %zu rows, but the first column has %zu",
                       values->rows, rows);
    for (size_t row = 0; row < rows; row++) {
        if (!column->optional && mt_column_is_null(values, row))
            return mt_fail(err, MT_EPARAM, "it is required, but row %zu is null", row);
        if (strings && mt_column_bytes(values, row).size > LARGEST_VALUE)
            return mt_fail(err, MT_ETOOLARGE, "row %zu is over the limit of %d bytes", row,
                           LARGEST_VALUE);
    }
    return MT_OK;
}

/* The longest start of `rows` that keeps to the bounds. */
static row_range cut_rows(const mt_parquet_output *columns, size_t count, row_range rows,
                          size_t most_rows, size_t most_bytes)
{
    size_t end = rows.first, last = MT_MIN(rows.end, rows.first + most_rows);
    for (size_t bytes = 0; end < last && bytes < most_bytes; end++) {
        for (size_t i = 0; i < count; i++) {
            const mt_column *values = columns[i].values;
            bytes += values->width ? values->width : 4 + mt_column_bytes(values, end).size;
        }
    }
    return (row_range){rows.first, end};
}

/* Adds bit number `index` of a run of bits that ends the buffer. */
static void add_bit(mt_buffer *out, size_t index, bool bit)
{
    if (index % 8 == 0)
        mt_buffer_add_byte(out, 0);
    if (!out->failed)
        out->data[out->size - 1] |= (uint8_t)(bit << (index % 8));
}

/* One bit-packed run, as zstd shrinks what repeats in it. */
static void add_definition_levels(const mt_column *values, row_range rows, mt_buffer *body)
{
    uint32_t size = 0;
    size_t start = body->size;
    mt_buffer_add(body, &size, sizeof size);
    mt_buffer_add_varint(body, (rows.end - rows.first + 7) / 8 << 1 | 1);
    for (size_t row = rows.first; row < rows.end; row++)
        add_bit(body, row - rows.first, !mt_column_is_null(values, row));
    size = (uint32_t)(body->size - start - sizeof size);
    if (!body->failed)
        memcpy(body->data + start, &size, sizeof size);
}

static void add_plain_values(const mt_parquet_output *column, row_range rows, mt_buffer *body)
{
    const mt_column *values = column->values;
    bool booleans = column->leaf.type == MT_PARQUET_BOOLEAN;
    if (values->width && !values->valid && !booleans) {
        mt_buffer_add(body, mt_column_bytes(values, rows.first).data,
                      (rows.end - rows.first) * values->width);
        return;
    }
    for (size_t row = rows.first, written = 0; row < rows.end; row++) {
        if (mt_column_is_null(values, row))
            continue;
        mt_bytes value = mt_column_bytes(values, row);
        if (booleans) {
            add_bit(body, written++, value.data[0]);
            continue;
        }
        if (!values->width)
            mt_buffer_add(body, &(uint32_t){(uint32_t)value.size}, sizeof(uint32_t));
        mt_buffer_add(body, value.data, value.size);
    }
}

/* Adds what the page would take without compression to *uncompressed_size. */
static mt_code write_page(file_writer *writer, const mt_parquet_output *column, row_range rows,
                          size_t *uncompressed_size, mt_err *err)
{
    mt_buffer *body = &writer->body, *compressed = &writer->compressed, *out = writer->out;
    body->size = compressed->size = 0;
    if (column->optional)
        add_definition_levels(column->values, rows, body);
    add_plain_values(column, rows, body);
    MT_TRY(mt_buffer_check(body, err));
    MT_TRY(mt_compress_zstd(&writer->compressor, mt_buffer_bytes(body), compressed, err));

    size_t start = out->size;
    mt_thrift_writer header = {.out = out};
    mt_thrift_put_i32(&header, HEADER_TYPE, PAGE_DATA);
    mt_thrift_put_i32(&header, HEADER_UNCOMPRESSED_SIZE, (int32_t)body->size);
    mt_thrift_put_i32(&header, HEADER_STORED_SIZE, (int32_t)compressed->size);
    mt_thrift_put_i32(&header, HEADER_CRC, (int32_t)crc32_z(0, compressed->data, compressed->size));
    mt_thrift_writer details = mt_thrift_put_struct(&header, HEADER_DATA);
    mt_thrift_put_i32(&details, DATA_VALUES, (int32_t)(rows.end - rows.first));
    mt_thrift_put_i32(&details, DATA_ENCODING, ENCODING_PLAIN);
    mt_thrift_put_i32(&details, DATA_DEFINITION_ENCODING, ENCODING_RLE);
    mt_thrift_put_i32(&details, DATA_REPETITION_ENCODING, ENCODING_RLE);
    mt_thrift_end(&details);
    mt_thrift_end(&header);
    *uncompressed_size += out->size - start + body->size;
    mt_buffer_add(out, compressed->data, compressed->size);
    return mt_buffer_check(out, err);
}

static mt_code write_chunk(file_writer *writer, const mt_parquet_output *column, row_range rows,
                           size_t *group_size, mt_err *err)
{
    size_t start = writer->out->size, uncompressed_size = 0;
    for (row_range rest = rows; rest.first < rest.end;) {
        row_range page = cut_rows(column, 1, rest, MOST_PAGE_ROWS, MOST_PAGE_BYTES);
        MT_TRY(write_page(writer, column, page, &uncompressed_size, err));
        rest.first = page.end;
    }
    *group_size += uncompressed_size;

    mt_thrift_writer entry = {.out = &writer->groups};
    mt_thrift_put_i64(&entry, COLUMN_FILE_OFFSET, 0); /* Required, but no longer used. */
    mt_thrift_writer chunk = mt_thrift_put_struct(&entry, COLUMN_METADATA);
    mt_thrift_put_i32(&chunk, CHUNK_TYPE, (int32_t)column->leaf.type);
    mt_thrift_put_list(&chunk, CHUNK_ENCODINGS, MT_THRIFT_I32, 2);
    mt_buffer_add_zigzag(chunk.out, ENCODING_PLAIN);
    mt_buffer_add_zigzag(chunk.out, ENCODING_RLE);
    mt_thrift_put_list(&chunk, CHUNK_PATH, MT_THRIFT_BINARY, 1);
    mt_thrift_add_binary(chunk.out, mt_text(column->leaf.name));
    mt_thrift_put_i32(&chunk, CHUNK_CODEC, MT_COMPRESSION_ZSTD);
    mt_thrift_put_i64(&chunk, CHUNK_VALUES, (int64_t)(rows.end - rows.first));
    mt_thrift_put_i64(&chunk, CHUNK_UNCOMPRESSED_SIZE, (int64_t)uncompressed_size);
    mt_thrift_put_i64(&chunk, CHUNK_STORED_SIZE, (int64_t)(writer->out->size - start));
    mt_thrift_put_i64(&chunk, CHUNK_DATA_OFFSET, (int64_t)(start - writer->file_start));
    mt_thrift_end(&chunk);
    mt_thrift_end(&entry);
    return MT_OK;
}

static mt_code write_group(file_writer *writer, row_range rows, mt_err *err)
{
    size_t uncompressed_size = 0;
    mt_thrift_writer group = {.out = &writer->groups};
    mt_thrift_put_list(&group, GROUP_COLUMNS, MT_THRIFT_STRUCT, writer->column_count);
    for (size_t i = 0; i < writer->column_count; i++)
        MT_TRY(write_chunk(writer, &writer->columns[i], rows, &uncompressed_size, err));
    mt_thrift_put_i64(&group, GROUP_UNCOMPRESSED_SIZE, (int64_t)uncompressed_size);
    mt_thrift_put_i64(&group, GROUP_ROWS, (int64_t)(rows.end - rows.first));
    mt_thrift_end(&group);
    writer->group_count++;
    return mt_buffer_check(&writer->groups, err);
}

static void write_schema_node(const mt_parquet_output *column, mt_buffer *out)
{
    const mt_parquet_leaf *leaf = &column->leaf;
    mt_thrift_writer node = {.out = out};
    mt_thrift_put_i32(&node, NODE_TYPE, (int32_t)leaf->type);
    if (leaf->type == MT_PARQUET_FIXED_LEN_BYTE_ARRAY)
        mt_thrift_put_i32(&node, NODE_TYPE_LENGTH, (int32_t)leaf->width);
    mt_thrift_put_i32(&node, NODE_REPETITION,
                      column->optional ? REPETITION_OPTIONAL : REPETITION_REQUIRED);
    mt_thrift_put_binary(&node, NODE_NAME, mt_text(leaf->name));
    if (leaf->is_string)
        mt_thrift_put_i32(&node, NODE_CONVERTED_TYPE, CONVERTED_UTF8);
    if (leaf->field_id >= 0)
        mt_thrift_put_i32(&node, NODE_FIELD_ID, leaf->field_id);
    if (leaf->is_string) {
        mt_thrift_writer logical = mt_thrift_put_struct(&node, NODE_LOGICAL_TYPE);
        mt_thrift_writer string = mt_thrift_put_struct(&logical, LOGICAL_STRING);
        mt_thrift_end(&string);
        mt_thrift_end(&logical);
    }
    mt_thrift_end(&node);
}

static void write_footer(const file_writer *writer)
{
    mt_buffer *out = writer->out;
    size_t start = out->size;
    mt_thrift_writer footer = {.out = out}, root = {.out = out};
    mt_thrift_put_i32(&footer, FOOTER_VERSION, FORMAT_VERSION);
    mt_thrift_put_list(&footer, FOOTER_SCHEMA, MT_THRIFT_STRUCT, writer->column_count + 1);
    mt_thrift_put_binary(&root, NODE_NAME, mt_text("schema"));
    mt_thrift_put_i32(&root, NODE_CHILDREN, (int32_t)writer->column_count);
    mt_thrift_end(&root);
    for (size_t i = 0; i < writer->column_count; i++)
        write_schema_node(&writer->columns[i], out);
    mt_thrift_put_i64(&footer, FOOTER_ROWS, (int64_t)writer->rows);
    mt_thrift_put_list(&footer, FOOTER_GROUPS, MT_THRIFT_STRUCT, writer->group_count);
    mt_buffer_add(out, writer->groups.data, writer->groups.size);
    mt_thrift_put_binary(&footer, FOOTER_CREATED_BY, mt_text("mtable version " MT_VERSION));
    mt_thrift_end(&footer);
    mt_buffer_add(out, &(uint32_t){(uint32_t)(out->size - start)}, sizeof(uint32_t));
    mt_buffer_add(out, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
}

static mt_code write_file(file_writer *writer, mt_err *err)
{
    for (size_t i = 0; i < writer->column_count; i++)
        if (check_column(&writer->columns[i], writer->rows, err))
            return mt_wrap(err, "Parquet column \"%.*s\" (leaf %zu)",
                           MT_QUOTE(mt_text(writer->columns[i].leaf.name)), i);
    mt_buffer_add(writer->out, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
    for (row_range rest = {0, writer->rows}; rest.first < rest.end;) {
        row_range group = cut_rows(writer->columns, writer->column_count, rest, MOST_GROUP_ROWS,
                                   writer->group_bytes);
        MT_TRY(write_group(writer, group, err));
        rest.first = group.end;
    }
    write_footer(writer);
    return mt_buffer_check(writer->out, err);
}

mt_code mt_parquet_write(const mt_parquet_output *columns, size_t count, size_t group_bytes,
                         mt_buffer *out, mt_err *err)
{
    file_writer writer = {.columns = columns,
                          .column_count = count,
                          .rows = count ? columns[0].values->rows : 0,
                          .group_bytes = group_bytes ? group_bytes : MOST_GROUP_BYTES,
                          .out = out,
                          .file_start = out->size};
    mt_code rc = write_file(&writer, err);
    if (rc)
        out->size = writer.file_start;
    mt_buffer_free(&writer.groups);
    mt_buffer_free(&writer.body);
    mt_buffer_free(&writer.compressed);
    mt_compressor_free(&writer.compressor);
    return rc;
}
