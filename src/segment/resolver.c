/* One mutex guards the open files and the resolved fields; neither changes once it is there. */
#include "segment/resolver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/column.h"
#include "model/field_shape.h"
#include "model/schema.h"
#include "segment/values.h"

typedef struct resolved {
    struct resolved *next;
    int64_t field_id;
    mt_chunks chunks;
} resolved;

struct mt_resolver {
    mt_store *store, *data;
    const mt_fragment *fragment;
    pthread_mutex_t lock;
    mt_arena arena;
    mt_parquet ***files; /* By group, then file. */
    resolved *fields;
    bool read_once;
};

mt_code mt_resolver_open(mt_store *store, mt_store *data, const mt_fragment *fragment,
                         mt_resolver **out, mt_err *err)
{
    mt_arena arena = {0};
    const mt_manifest *manifest = &fragment->files;
    mt_parquet ***files = MT_NEW(&arena, mt_parquet **, manifest->group_count);
    for (size_t g = 0; files && g < manifest->group_count; g++)
        files[g] = MT_NEW(&arena, mt_parquet *, manifest->groups[g].file_count);
    if (!(*out = arena.failed ? NULL : malloc(sizeof **out))) {
        mt_arena_release(&arena);
        return mt_out_of_memory(err);
    }
    **out = (mt_resolver){store, data, fragment, PTHREAD_MUTEX_INITIALIZER, arena, .files = files};
    return MT_OK;
}

void mt_resolver_read_once(mt_resolver *resolver)
{
    resolver->read_once = true;
}

void mt_resolver_close(mt_resolver *resolver)
{
    if (!resolver)
        return;
    const mt_manifest *manifest = &resolver->fragment->files;
    for (size_t g = 0; g < manifest->group_count; g++)
        for (size_t i = 0; i < manifest->groups[g].file_count; i++)
            mt_parquet_close(resolver->files[g][i]);
    mt_arena_release(&resolver->arena);
    free(resolver);
}

static mt_code find_leaf(const mt_resolver *resolver, const mt_parquet *file, const mt_field *field,
                         const char *column, size_t *out, mt_err *err)
{
    size_t matches = 0;
    for (size_t i = 0; i < mt_parquet_leaf_count(file); i++) {
        const mt_parquet_leaf *leaf = mt_parquet_leaf_at(file, i);
        if (resolver->fragment->match_by_field_id ? leaf->field_id == field->id
                                                  : strcmp(leaf->name, column) == 0) {
            *out = i;
            matches++;
        }
    }
    return matches == 1 ? MT_OK
                        : mt_fail(err, MT_ECORRUPT, "the file has %s column %s",
                                  matches ? "more than one" : "no", column);
}

static mt_code add_chunks(mt_resolver *resolver, const mt_parquet *file, const mt_group_file *entry,
                          const mt_field *field, const char *column, mt_chunks *out, mt_err *err)
{
    mt_chunk chunk = {.file = file, .object = &entry->object};
    MT_TRY(find_leaf(resolver, file, field, column, &chunk.leaf, err));
    MT_TRY(mt_values_match(field, mt_parquet_leaf_at(file, chunk.leaf), &chunk.as_stored, err));
    size_t groups = mt_parquet_group_count(file);
    if (!mt_fragment_fits_file(resolver->fragment, entry, mt_parquet_group_start(file, groups)))
        return mt_fail(err, MT_ECORRUPT,
                       "the file has %" PRIu64 " rows, but its manifest needs %" PRIu64,
                       mt_parquet_group_start(file, groups), entry->end);

    for (; chunk.group < groups; chunk.group++) {
        uint64_t start = mt_parquet_group_start(file, chunk.group),
                 end = mt_parquet_group_start(file, chunk.group + 1);
        uint64_t from = MT_MAX(start, entry->start), to = MT_MIN(end, entry->end);
        if (from >= to)
            continue;
        mt_chunk *items =
            mt_arena_grow(&resolver->arena, (void *)out->items, out->count, sizeof *items);
        if (!items)
            return mt_out_of_memory(err);
        chunk.first_row =
            out->count ? items[out->count - 1].first_row + items[out->count - 1].rows : 0;
        chunk.rows = to - from;
        chunk.skip = from - start;
        chunk.whole = from == start && to == end;
        items[out->count++] = chunk;
        out->items = items;
    }
    return MT_OK;
}

/* Its time is taken afresh, since a data directory may be copied. */
static mt_code find_own_file(mt_resolver *resolver, const mt_group_file **entry, mt_err *err)
{
    mt_group_file *found = MT_NEW(&resolver->arena, mt_group_file, 1);
    if (!found)
        return mt_out_of_memory(err);
    *found = **entry;
    if (mt_store_stat(resolver->data, (*entry)->object.address, &resolver->arena, &found->object,
                      err))
        return mt_wrap(err, "data directory");
    if (found->object.size != (*entry)->object.size)
        return mt_fail(err, MT_ECORRUPT, "data directory: %s: truncated or replaced",
                       found->object.address);
    *entry = found;
    return MT_OK;
}

static mt_code resolve(mt_resolver *resolver, const mt_field *field, mt_chunks *out, mt_err *err)
{
    char column[24];
    snprintf(column, sizeof column, "%" PRId64, field->id);
    const mt_manifest *manifest = &resolver->fragment->files;
    const mt_column_group *group = NULL;
    for (size_t g = 0; g < manifest->group_count; g++) {
        if (!mt_names_contain(manifest->groups[g].columns, column))
            continue;
        if (group)
            return mt_fail(err, MT_ECORRUPT, "%s: two column groups hold column %s",
                           resolver->fragment->path, column);
        group = &manifest->groups[g];
    }
    if (!group && (mt_field_is_own(field) ||
                   (!field->nullable && field->default_value.kind == MT_VALUE_NULL)))
        return mt_fail(
            err, MT_ECORRUPT,
            "%s: no column group holds column %s, and the field is not nullable and has no default",
            resolver->fragment->path, column);
    if (group && strcmp(group->format, "parquet") != 0)
        return mt_fail(err, MT_EPARAM,
                       "%s: the column group's format is \"%.100s\"; only parquet is supported",
                       resolver->fragment->path, group->format);

    for (size_t i = 0; group && i < group->file_count; i++) {
        const mt_group_file *entry = &group->files[i];
        mt_parquet **file = &resolver->files[group - manifest->groups][i];
        if (mt_group_is_own(group))
            MT_TRY(find_own_file(resolver, &entry, err));
        mt_object object = entry->object;
        object.read_once = resolver->read_once;
        if (!*file)
            MT_TRY(mt_parquet_open(mt_group_is_own(group) ? resolver->data : resolver->store,
                                   &object, entry->footer_size, file, err));
        if (add_chunks(resolver, *file, entry, field, column, out, err))
            return mt_wrap(err, "%s", entry->object.address);
    }
    return MT_OK;
}

mt_code mt_resolver_chunks(mt_resolver *resolver, const mt_field *field, mt_chunks *out,
                           mt_err *err)
{
    pthread_mutex_lock(&resolver->lock);
    resolved *found = resolver->fields;
    while (found && found->field_id != field->id)
        found = found->next;
    mt_code rc = MT_OK;
    *out = found ? found->chunks : (mt_chunks){0};
    if (!found && !(rc = resolve(resolver, field, out, err))) {
        if ((found = MT_NEW(&resolver->arena, resolved, 1))) {
            *found = (resolved){resolver->fields, field->id, *out};
            resolver->fields = found;
        }
    }
    pthread_mutex_unlock(&resolver->lock);
    return rc ? mt_wrap(err, "field %s", field->name) : MT_OK;
}

const mt_chunk *mt_chunk_with(mt_chunks chunks, size_t row)
{
    size_t low = 0, high = chunks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(chunks.items[middle].first_row <= row ? &low : &high) = middle;
    }
    return &chunks.items[low];
}

/* Decodes a chunk's row group aside, and appends the listed rows or, without a list, `count` rows
 * from `first`. Rows are numbered as in the fragment. */
static mt_code pick_rows(const mt_field *field, const mt_chunk *chunk, const uint32_t *rows,
                         size_t first, size_t count, mt_column *out, mt_err *err)
{
    const mt_parquet_leaf *leaf = mt_parquet_leaf_at(chunk->file, chunk->leaf);
    mt_column stored;
    mt_code rc = mt_parquet_column_init(leaf, &stored)
                     ? mt_parquet_read(chunk->file, chunk->leaf, chunk->group, 1, &stored, err)
                     : mt_out_of_memory(err);
    if (!rc) {
        size_t before = out->rows, run = rows ? 1 : count;
        for (size_t i = 0; !rc && i < count; i += run) {
            size_t from = (rows ? rows[i] : first) - chunk->first_row + chunk->skip;
            if (!field->nullable && stored.valid)
                rc = mt_values_check(field, &stored, stored.rows, err);
            else if (!chunk->as_stored)
                rc = mt_values_convert(field, leaf, &stored, from, run, out, err);
            else if (!mt_column_add_rows(out, &stored, from, run))
                rc = mt_out_of_memory(err);
        }
        if (rc || mt_values_check(field, out, before, err))
            rc = mt_wrap(err, "%s: row group %zu", chunk->object->address, chunk->group);
    }
    mt_column_free(&stored);
    return rc;
}

/* How many chunks from this one on can be decoded straight into the output, in one call. */
static size_t direct_run(const mt_chunk *chunk, const mt_chunk *last, size_t first, size_t end)
{
    size_t run = 0;
    while (chunk->first_row == first && chunk + run <= last && chunk[run].whole &&
           chunk[run].as_stored && chunk[run].file == chunk->file &&
           chunk[run].group == chunk->group + run && chunk[run].first_row + chunk[run].rows <= end)
        run++;
    return run;
}

static mt_code add_defaults(const mt_field *field, size_t count, mt_column *out, mt_err *err)
{
    mt_column value;
    mt_code rc = mt_column_init(&value, field) ? mt_field_add_default(field, &value, err)
                                               : mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        if (!mt_column_add_rows(out, &value, 0, 1))
            rc = mt_out_of_memory(err);
    mt_column_free(&value);
    return rc ? mt_wrap(err, "the default of field %s", field->name) : MT_OK;
}

mt_code mt_resolver_read(mt_resolver *resolver, const mt_field *field, size_t first, size_t count,
                         mt_column *out, mt_err *err)
{
    mt_chunks chunks;
    MT_TRY(mt_resolver_chunks(resolver, field, &chunks, err));
    if (chunks.count == 0)
        return add_defaults(field, count, out, err);
    for (size_t end = first + count; first < end;) {
        const mt_chunk *chunk = mt_chunk_with(chunks, first);
        size_t before = out->rows,
               run = direct_run(chunk, &chunks.items[chunks.count - 1], first, end);
        mt_code rc;
        if (!run)
            rc = pick_rows(field, chunk, NULL, first,
                           MT_MIN(end, chunk->first_row + chunk->rows) - first, out, err);
        else if (!(rc = mt_parquet_read(chunk->file, chunk->leaf, chunk->group, run, out, err)) &&
                 mt_values_check(field, out, before, err))
            rc = mt_wrap(err, "%s", chunk->object->address);
        if (rc)
            return mt_wrap(err, "field %s", field->name);
        first += out->rows - before;
    }
    return MT_OK;
}

mt_code mt_resolver_take(mt_resolver *resolver, const mt_field *field, const uint32_t *rows,
                         size_t count, mt_column *out, mt_err *err)
{
    mt_chunks chunks;
    MT_TRY(mt_resolver_chunks(resolver, field, &chunks, err));
    if (chunks.count == 0)
        return add_defaults(field, count, out, err);
    for (size_t i = 0, inside; i < count; i += inside) {
        const mt_chunk *chunk = mt_chunk_with(chunks, rows[i]);
        for (inside = 1; i + inside < count && rows[i + inside] < chunk->first_row + chunk->rows;)
            inside++;
        if (pick_rows(field, chunk, rows + i, 0, inside, out, err))
            return mt_wrap(err, "field %s", field->name);
    }
    return MT_OK;
}
