/* The schema, and the list of row groups. Lists have the standard three levels. */
#include "base/text.h"
#include "codec/parquet/format.h"
#include "codec/parquet/thrift.h"
#include "codec/parquet/writer.h"

enum { FORMAT_VERSION = 1 };

mt_bytes mt_parquet_footer_begin(mt_parquet_footer *footer)
{
    footer->offset = PARQUET_MAGIC_SIZE;
    return mt_text(PARQUET_MAGIC);
}

static void put_path(mt_thrift_writer *chunk, const mt_parquet_output *column)
{
    mt_thrift_put_list(chunk, CHUNK_PATH, MT_THRIFT_BINARY,
                       1 + 2 * (size_t)column->leaf.list_depth + (column->member != NULL));
    mt_thrift_add_binary(chunk->out, mt_text(column->leaf.name));
    for (unsigned depth = 0; depth < column->leaf.list_depth; depth++) {
        mt_thrift_add_binary(chunk->out, mt_text("list"));
        mt_thrift_add_binary(chunk->out, mt_text("element"));
        if (column->member && depth == 0)
            mt_thrift_add_binary(chunk->out, mt_text(column->member));
    }
}

static void add_chunk(mt_parquet_footer *footer, const mt_parquet_output *column,
                      mt_parquet_written written)
{
    mt_thrift_writer entry = {.out = &footer->groups};
    mt_thrift_put_i64(&entry, COLUMN_FILE_OFFSET, 0); /* Required, but no longer used. */
    mt_thrift_writer chunk = mt_thrift_put_struct(&entry, COLUMN_METADATA);
    mt_thrift_put_i32(&chunk, CHUNK_TYPE, (int32_t)column->leaf.type);
    mt_thrift_put_list(&chunk, CHUNK_ENCODINGS, MT_THRIFT_I32, 2);
    mt_buffer_add_zigzag(chunk.out, ENCODING_PLAIN);
    mt_buffer_add_zigzag(chunk.out, ENCODING_RLE);
    put_path(&chunk, column);
    mt_thrift_put_i32(&chunk, CHUNK_CODEC,
                      column->uncompressed ? MT_COMPRESSION_NONE : MT_COMPRESSION_ZSTD);
    mt_thrift_put_i64(&chunk, CHUNK_VALUES, (int64_t)written.values);
    mt_thrift_put_i64(&chunk, CHUNK_UNCOMPRESSED_SIZE, (int64_t)written.uncompressed_size);
    mt_thrift_put_i64(&chunk, CHUNK_STORED_SIZE, (int64_t)written.stored_size);
    mt_thrift_put_i64(&chunk, CHUNK_DATA_OFFSET, (int64_t)footer->offset);
    mt_thrift_end(&chunk);
    mt_thrift_end(&entry);
    footer->offset += written.stored_size;
}

void mt_parquet_footer_add(mt_parquet_footer *footer, const mt_parquet_group *group)
{
    const mt_parquet_written *chunks = (const mt_parquet_written *)group->chunks.data;
    size_t uncompressed_size = 0;
    mt_thrift_writer entry = {.out = &footer->groups};
    mt_thrift_put_list(&entry, GROUP_COLUMNS, MT_THRIFT_STRUCT, footer->column_count);
    for (size_t i = 0; i < footer->column_count; i++) {
        add_chunk(footer, &footer->columns[i], chunks[i]);
        uncompressed_size += chunks[i].uncompressed_size;
    }
    mt_thrift_put_i64(&entry, GROUP_UNCOMPRESSED_SIZE, (int64_t)uncompressed_size);
    mt_thrift_put_i64(&entry, GROUP_ROWS, (int64_t)group->rows);
    mt_thrift_end(&entry);
    footer->group_count++;
    footer->rows += group->rows;
}

typedef struct {
    mt_buffer bytes;
    size_t count;
} node_list;

static void add_group(node_list *nodes, const char *name, int repetition, size_t children,
                      bool list)
{
    mt_thrift_writer node = {.out = &nodes->bytes};
    mt_thrift_put_i32(&node, NODE_REPETITION, repetition);
    mt_thrift_put_binary(&node, NODE_NAME, mt_text(name));
    mt_thrift_put_i32(&node, NODE_CHILDREN, (int32_t)children);
    if (list)
        mt_thrift_put_i32(&node, NODE_CONVERTED_TYPE, CONVERTED_LIST);
    mt_thrift_end(&node);
    nodes->count++;
}

static int repetition_at(const mt_parquet_output *column, unsigned depth)
{
    return column->optional >> depth & 1 ? REPETITION_OPTIONAL : REPETITION_REQUIRED;
}

static void add_list(node_list *nodes, const char *name, int repetition)
{
    add_group(nodes, name, repetition, 1, true);
    add_group(nodes, "list", REPETITION_REPEATED, 1, false);
}

/* The older annotations say all but that a time is in UTC. */
static void put_logical_type(mt_thrift_writer *node, bool time)
{
    mt_thrift_writer logical = mt_thrift_put_struct(node, NODE_LOGICAL_TYPE);
    mt_thrift_writer kind =
        mt_thrift_put_struct(&logical, time ? LOGICAL_TIMESTAMP : LOGICAL_STRING);
    if (time) {
        mt_thrift_put_true(&kind, TIMESTAMP_IS_UTC);
        mt_thrift_writer unit = mt_thrift_put_struct(&kind, TIMESTAMP_UNIT),
                         micros = mt_thrift_put_struct(&unit, UNIT_MICROS);
        mt_thrift_end(&micros);
        mt_thrift_end(&unit);
    }
    mt_thrift_end(&kind);
    mt_thrift_end(&logical);
}

static void add_values(node_list *nodes, const mt_parquet_output *column, const char *name,
                       unsigned depth)
{
    static const int converted[] = {[MT_PARQUET_AS_STORED] = CONVERTED_UTF8,
                                    [MT_PARQUET_AS_INT8] = CONVERTED_INT_8,
                                    [MT_PARQUET_AS_INT16] = CONVERTED_INT_16,
                                    [MT_PARQUET_AS_UINT32] = CONVERTED_UINT_32,
                                    [MT_PARQUET_AS_UTC_MICROS] = CONVERTED_TIMESTAMP_MICROS};
    const mt_parquet_leaf *leaf = &column->leaf;
    for (; depth < leaf->list_depth; depth++, name = "element")
        add_list(nodes, name, repetition_at(column, depth));
    mt_thrift_writer node = {.out = &nodes->bytes};
    mt_thrift_put_i32(&node, NODE_TYPE, (int32_t)leaf->type);
    if (leaf->type == MT_PARQUET_FIXED_LEN_BYTE_ARRAY)
        mt_thrift_put_i32(&node, NODE_TYPE_LENGTH, (int32_t)leaf->width);
    mt_thrift_put_i32(&node, NODE_REPETITION, repetition_at(column, depth));
    mt_thrift_put_binary(&node, NODE_NAME, mt_text(name));
    if (leaf->is_string || column->meaning)
        mt_thrift_put_i32(&node, NODE_CONVERTED_TYPE, converted[column->meaning]);
    if (leaf->field_id >= 0)
        mt_thrift_put_i32(&node, NODE_FIELD_ID, leaf->field_id);
    if (leaf->is_string || column->meaning == MT_PARQUET_AS_UTC_MICROS)
        put_logical_type(&node, !leaf->is_string);
    mt_thrift_end(&node);
    nodes->count++;
}

/* Gives how many top-level columns there are. */
static size_t add_columns(node_list *nodes, const mt_parquet_output *column,
                          const mt_parquet_output *end)
{
    size_t count = 0;
    for (; column < end; count++) {
        if (!column->member) {
            add_values(nodes, column, column->leaf.name, 0);
            column++;
            continue;
        }
        size_t members = 1;
        while (column + members < end && column[members].member &&
               strcmp(column[members].leaf.name, column->leaf.name) == 0)
            members++;
        add_list(nodes, column->leaf.name, repetition_at(column, 0));
        add_group(nodes, "element", REPETITION_REQUIRED, members, false);
        for (; members--; column++)
            add_values(nodes, column, column->member, 1);
    }
    return count;
}

mt_code mt_parquet_footer_write(const mt_parquet_footer *f, mt_buffer *out, mt_err *err)
{
    node_list nodes = {0};
    size_t start = out->size,
           columns = add_columns(&nodes, f->columns, f->columns + f->column_count);
    mt_thrift_writer footer = {.out = out}, root = {.out = out};
    mt_thrift_put_i32(&footer, FOOTER_VERSION, FORMAT_VERSION);
    mt_thrift_put_list(&footer, FOOTER_SCHEMA, MT_THRIFT_STRUCT, nodes.count + 1);
    mt_thrift_put_binary(&root, NODE_NAME, mt_text("schema"));
    mt_thrift_put_i32(&root, NODE_CHILDREN, (int32_t)columns);
    mt_thrift_end(&root);
    mt_buffer_add(out, nodes.bytes.data, nodes.bytes.size);
    mt_thrift_put_i64(&footer, FOOTER_ROWS, (int64_t)f->rows);
    mt_thrift_put_list(&footer, FOOTER_GROUPS, MT_THRIFT_STRUCT, f->group_count);
    mt_buffer_add(out, f->groups.data, f->groups.size);
    mt_thrift_put_binary(&footer, FOOTER_CREATED_BY, mt_text("mtable version " MT_VERSION));
    mt_thrift_end(&footer);
    mt_buffer_add(out, &(uint32_t){(uint32_t)(out->size - start)}, sizeof(uint32_t));
    mt_buffer_add(out, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
    out->failed |= nodes.bytes.failed || f->groups.failed;
    mt_buffer_free(&nodes.bytes);
    return mt_buffer_check(out, err);
}

void mt_parquet_footer_free(mt_parquet_footer *footer)
{
    mt_buffer_free(&footer->groups);
}
