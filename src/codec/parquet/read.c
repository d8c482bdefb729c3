/* Reads a leaf, page by page. All state belongs to the call, so calls can run side by side. */
#include <inttypes.h>

#include "codec/parquet/dictionary.h"
#include "codec/parquet/levels.h"

/* The footer's counts are unproven until pages bear them out. Room is reserved on their word only
 * up to an allowance, which suits timestamps that compress to almost nothing, plus a multiple of
 * the stored bytes. Past that, the column grows with each page. */
enum { TRUSTED_BYTES = 64 << 20, TRUSTED_EXPANSION = 32 };

typedef struct {
    mt_parquet_pages pages;
    mt_parquet_levels levels;
    mt_parquet_values values;
    mt_parquet_dictionary dictionary;
    mt_compressor compressor;
    mt_buffer decompressed;
    mt_column *out;
} leaf_reader;

static mt_code open_body(leaf_reader *reader, const mt_parquet_page *page, mt_cursor *out,
                         mt_err *err)
{
    if (page->codec == MT_COMPRESSION_NONE) {
        *out = mt_cursor_over(page->body);
        return MT_OK;
    }
    reader->decompressed.size = 0;
    uint8_t *body = mt_buffer_extend(&reader->decompressed, page->size);
    if (!body)
        return mt_out_of_memory(err);
    *out = mt_cursor_over((mt_bytes){body, page->size});
    return mt_decompress(&reader->compressor, page->codec, page->body, page->size, body, err);
}

/* Catches a wrong count or width before it sizes an allocation. */
static mt_code check_plain_size(const leaf_reader *reader, const mt_parquet_page *page,
                                size_t count, mt_err *err)
{
    size_t width = reader->values.column->width;
    size_t least_bits = reader->values.type == MT_PARQUET_BOOLEAN ? 1 : 8 * (width ? width : 4);
    if (count > 8 * page->size / least_bits)
        return mt_fail(err, MT_ECORRUPT, "a page of %zu bytes cannot hold %zu values", page->size,
                       count);
    return MT_OK;
}

/* Whether a body of count PLAIN values is, byte for byte, what the column is to hold. */
static bool is_column_image(const leaf_reader *reader, const mt_parquet_page *page, size_t count)
{
    size_t width = reader->values.column->width;
    return width && reader->values.type != MT_PARQUET_BOOLEAN && page->size == count * width;
}

/* Fills reserved rows, and leaves counting them to the caller. */
static mt_code decompress_into_column(leaf_reader *reader, const mt_parquet_page *page, mt_err *err)
{
    mt_column *column = reader->values.column;
    return mt_decompress(&reader->compressor, page->codec, page->body, page->size,
                         column->data + column->rows * column->width, err);
}

static mt_code read_dictionary_page(leaf_reader *reader, const mt_parquet_page *page,
                                    size_t values_left, mt_err *err)
{
    mt_parquet_dictionary *dictionary = &reader->dictionary;
    if (dictionary->loaded)
        return mt_fail(err, MT_ECORRUPT, "the chunk has two dictionaries");
    if (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_PLAIN_DICTIONARY)
        return mt_fail(err, MT_ECORRUPT, "encoding %" PRId32 " is unknown for a dictionary",
                       page->encoding);
    MT_TRY(check_plain_size(reader, page, page->values, err));
    dictionary->loaded = true;
    dictionary->count = page->values;
    dictionary->first_row = reader->values.column->rows;
    dictionary->in_place =
        page->values <= values_left && is_column_image(reader, page, page->values);
    if (dictionary->in_place) {
        MT_TRY(mt_parquet_values_reserve(&reader->values, page->values, 0, err));
        return decompress_into_column(reader, page, err);
    }
    mt_parquet_values entries = {
        .type = reader->values.type, .column = &dictionary->entries, .whole = &dictionary->entries};
    mt_cursor body = {0};
    MT_TRY(open_body(reader, page, &body, err));
    MT_TRY(mt_parquet_values_reserve(&entries, page->values, 0, err));
    return mt_parquet_values_decode(&entries, ENCODING_PLAIN, body, page->values, err);
}

/* body is NULL if the levels did not need it opened. */
static mt_code read_values(leaf_reader *reader, const mt_parquet_page *page, const mt_cursor *body,
                           mt_err *err)
{
    size_t count = reader->levels.present;
    bool indexed =
        page->encoding == ENCODING_RLE_DICTIONARY || page->encoding == ENCODING_PLAIN_DICTIONARY;
    if (!indexed || count < reader->levels.slots)
        MT_TRY(mt_parquet_dictionary_make_way(&reader->dictionary, reader->values.column, err));
    if (count == 0) /* Some writers then leave out even the encoding's header. */
        return MT_OK;
    if (!body && page->encoding == ENCODING_PLAIN && is_column_image(reader, page, count)) {
        MT_TRY(decompress_into_column(reader, page, err));
        reader->values.column->rows += count;
        return MT_OK;
    }
    mt_cursor opened = {0};
    if (!body) {
        MT_TRY(open_body(reader, page, &opened, err));
        body = &opened;
    }
    if (indexed)
        return mt_parquet_dictionary_decode(&reader->dictionary, *body, count, &reader->values,
                                            err);
    return mt_parquet_values_decode(&reader->values, page->encoding, *body, count, err);
}

static mt_code read_data_page(leaf_reader *reader, const mt_parquet_page *page, mt_err *err)
{
    bool levels_in_body = page->type == PAGE_DATA && reader->levels.path->max_definition;
    mt_cursor body = {0};
    if (levels_in_body)
        MT_TRY(open_body(reader, page, &body, err));
    MT_TRY(mt_parquet_levels_decode(&reader->levels, page, &body, err));
    if (page->encoding == ENCODING_PLAIN || page->encoding == ENCODING_BYTE_STREAM_SPLIT)
        MT_TRY(check_plain_size(reader, page, reader->levels.present, err));
    MT_TRY(mt_parquet_values_reserve(&reader->values, reader->levels.slots, 0, err));
    MT_TRY(read_values(reader, page, levels_in_body ? &body : NULL, err));
    uint64_t most_lists = (uint64_t)page->values * reader->levels.path->leaf.list_depth;
    MT_TRY(mt_parquet_values_check_growth(&reader->values, most_lists * sizeof(int64_t), err));
    return mt_parquet_levels_apply(&reader->levels, reader->out, err);
}

static mt_code read_chunk(leaf_reader *reader, size_t group, mt_err *err)
{
    const mt_parquet *file = reader->pages.file;
    mt_parquet_pages_seek(&reader->pages, group);
    reader->levels.previous_definition = 0;
    reader->values.memory_before = mt_column_memory(reader->out);
    reader->dictionary.loaded = reader->dictionary.in_place = false;
    mt_column_clear(&reader->dictionary.entries);

    size_t first_row = reader->out->rows;
    for (size_t left = mt_parquet_extent_at(file, reader->pages.leaf, group)->values; left;) {
        mt_parquet_page page;
        MT_TRY(mt_parquet_pages_next(&reader->pages, &page, err));
        if (page.type == PAGE_DICTIONARY) {
            MT_TRY(read_dictionary_page(reader, &page, left, err));
        } else if (page.values > left) {
            return mt_fail(err, MT_ECORRUPT, "its pages hold more values than the footer says");
        } else if (page.values) {
            MT_TRY(read_data_page(reader, &page, err));
            left -= page.values;
        }
    }
    uint64_t rows = file->group_starts[group + 1] - file->group_starts[group];
    if (reader->out->rows - first_row != rows)
        return mt_fail(err, MT_ECORRUPT, "its pages hold %zu rows, but the footer says %" PRIu64,
                       reader->out->rows - first_row, rows);
    return MT_OK;
}

/* Reserving once spares the column from moving as it grows. */
static bool reserve_ahead(const leaf_reader *reader, size_t first_group, uint64_t rows)
{
    const mt_parquet_pages *pages = &reader->pages;
    uint64_t values = 0, bytes = 0, trusted = TRUSTED_BYTES;
    for (size_t group = first_group; group < pages->end_group; group++) {
        const mt_parquet_extent *extent = mt_parquet_extent_at(pages->file, pages->leaf, group);
        values += extent->values;
        bytes += MT_MIN(extent->uncompressed_size, extent->stored_size * TRUSTED_EXPANSION);
        trusted += extent->stored_size * TRUSTED_EXPANSION;
    }
    mt_column *column = reader->out;
    for (; column->layout == MT_LAYOUT_LIST; column = column->child)
        if (!mt_column_reserve(column, MT_MIN(rows, trusted / sizeof *column->offsets), 0))
            return false;
    size_t row_size = column->width ? column->width : sizeof *column->offsets;
    return mt_column_reserve(column, MT_MIN(values, trusted / row_size),
                             bytes + MT_PARQUET_COPY_SLACK);
}

static mt_code read_groups(leaf_reader *reader, size_t first_group, mt_err *err)
{
    const mt_parquet_pages *pages = &reader->pages;
    const mt_column *out = reader->out;
    uint64_t rows =
        pages->file->group_starts[pages->end_group] - pages->file->group_starts[first_group];
    if (out->borrowed && out->rows + rows > out->row_capacity)
        return mt_fail(err, MT_EINTERNAL, "the window has no room for %" PRIu64 " rows", rows);
    if (!out->borrowed && !reserve_ahead(reader, first_group, rows))
        return mt_out_of_memory(err);
    for (size_t group = first_group; group < pages->end_group; group++)
        if (read_chunk(reader, group, err))
            return mt_parquet_wrap(pages->file, pages->leaf, group, err);
    return MT_OK;
}

/* The column inside the lists, or NULL if the layout is not the leaf's. */
static mt_column *innermost(const mt_parquet_leaf *leaf, mt_column *column)
{
    unsigned depth = 0;
    for (; column->layout == MT_LAYOUT_LIST; column = column->child)
        depth++;
    return depth == leaf->list_depth && column->width == leaf->width &&
                   column->layout == mt_column_of_width(leaf->width).layout
               ? column
               : NULL;
}

mt_code mt_parquet_read(const mt_parquet *file, size_t leaf, size_t first_group, size_t group_count,
                        mt_column *out, mt_err *err)
{
    if (leaf >= file->leaf_count || first_group > file->group_count ||
        group_count > file->group_count - first_group)
        return mt_fail(err, MT_EINTERNAL, "the Parquet file has no such leaf or row group");
    const mt_parquet_path *path = &file->paths[leaf];
    leaf_reader reader = {
        .pages = {.file = file, .leaf = leaf, .end_group = first_group + group_count},
        .levels = {.path = path},
        .values = {.type = path->leaf.type, .column = innermost(&path->leaf, out), .whole = out},
        .dictionary = {.entries = mt_column_of_width(path->leaf.width)},
        .out = out};
    if (!reader.values.column)
        return mt_fail(err, MT_EINTERNAL, "the column does not have the Parquet leaf's layout");

    mt_code rc = read_groups(&reader, first_group, err);
    mt_parquet_pages_free(&reader.pages);
    mt_parquet_levels_free(&reader.levels);
    mt_buffer_free(&reader.values.lengths);
    mt_column_free(&reader.dictionary.entries);
    mt_compressor_free(&reader.compressor);
    mt_buffer_free(&reader.decompressed);
    return rc && file->store ? mt_wrap(err, "%s", file->object.address) : rc;
}
