/* The column resolver: the one way from a field to its values in a fragment's files. Sampling,
 * loading, filters, searches and fetching all go through it. Thread-safe. */
#pragma once

#include "codec/parquet/parquet.h"
#include "source/source.h"
#include "store/path.h"

typedef struct mt_resolver mt_resolver;

/* The rows that one Parquet row group contributes. */
typedef struct {
    const mt_parquet *file;
    const mt_object *object;
    size_t leaf, group;
    size_t first_row, rows; /* In the fragment. */
    size_t skip;            /* Rows of the group that come before them. */
    bool whole;             /* They are all of the group. */
    bool as_stored;         /* They need no conversion. */
} mt_chunk;

/* About what its row group takes once decoded. */
static inline size_t mt_chunk_bytes(const mt_chunk *chunk)
{
    size_t stored = MT_MIN(
        mt_parquet_chunk_at(chunk->file, chunk->leaf, chunk->group).uncompressed_size, UINT32_MAX);
    return MT_MAX(stored, chunk->rows * mt_parquet_leaf_at(chunk->file, chunk->leaf)->width);
}

/* None, if the field was added after the fragment was written. */
typedef struct {
    const mt_chunk *items;
    size_t count;
} mt_chunks;

const mt_chunk *mt_chunk_with(mt_chunks chunks, size_t row);

/* Without a manifest a group has the whole of each file. */
static inline bool mt_fragment_fits_file(const mt_fragment *fragment, const mt_group_file *file,
                                         uint64_t rows)
{
    return fragment->match_by_field_id && mt_path_is_absolute(file->object.address)
               ? file->end == rows
               : file->end <= rows;
}

/* True for a group of function outputs, which lie in the data directory. */
static inline bool mt_group_is_own(const mt_column_group *group)
{
    return group->file_count && !mt_path_is_absolute(group->files->object.address);
}

/* Opens no file yet. The stores and the fragment outlive the resolver. `data` may be NULL for a
 * fragment that is as its source gave it. */
mt_code mt_resolver_open(mt_store *store, mt_store *data, const mt_fragment *fragment,
                         mt_resolver **out, mt_err *err);

/* Before any read: what is read need not be cached, since the caller caches what it makes of it. */
void mt_resolver_read_once(mt_resolver *resolver);
void mt_resolver_close(mt_resolver *resolver);

/* Reads the footers of the field's files, once, and checks them against the field. */
mt_code mt_resolver_chunks(mt_resolver *resolver, const mt_field *field, mt_chunks *out,
                           mt_err *err);

/* These append to a column from mt_column_init. Rows to take ascend, and may repeat. */
mt_code mt_resolver_read(mt_resolver *resolver, const mt_field *field, size_t first, size_t count,
                         mt_column *out, mt_err *err);
mt_code mt_resolver_take(mt_resolver *resolver, const mt_field *field, const uint32_t *rows,
                         size_t count, mt_column *out, mt_err *err);
