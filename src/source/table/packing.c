#include "source/table/packing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/text.h"
#include "mtable/requests.h"

static const uint64_t MOST_ROWS = UINT64_C(1) << 38;

typedef struct {
    mt_group_file rows;
    size_t data_file;
    size_t fragment; /* From 1; 0 until it has one. */
    size_t place;    /* Orders the parts of a fragment. */
} part;

typedef struct {
    part *parts;
    size_t part_count, fragment_count;
    mt_intern known; /* Numbered as the parts are. */
    mt_buffer key;
} packer;

static mt_bytes key_of(packer *p, const mt_group_file *file)
{
    p->key.size = 0;
    mt_buffer_format(&p->key, "%s%c%s%c%" PRIu64 " %" PRIu64 " %" PRIu64, file->object.address, 0,
                     file->object.etag, 0, file->object.size, file->start, file->end);
    return mt_buffer_bytes(&p->key);
}

static mt_code cut(packer *p, const mt_table *table, mt_arena *arena, mt_err *err)
{
    uint64_t count = 0, total = 0;
    for (size_t i = 0; i < table->data_file_count && total <= MOST_ROWS; i++) {
        total += MT_MIN(table->data_files[i].file.end, MOST_ROWS + 1);
        count += table->data_files[i].file.end / MT_TABLE_SEGMENT_ROWS + 1;
    }
    if (total > MOST_ROWS)
        return mt_fail(err, MT_ETOOLARGE, "the table has more than %" PRIu64 " rows", MOST_ROWS);
    if (!(p->parts = MT_NEW(arena, part, count)))
        return mt_out_of_memory(err);
    for (size_t i = 0; i < table->data_file_count; i++) {
        const mt_group_file *whole = &table->data_files[i].file;
        for (mt_group_file rows = *whole; rows.start < whole->end; rows.start = rows.end) {
            rows.end = MT_MIN(rows.start + MT_TABLE_SEGMENT_ROWS, whole->end);
            size_t number = mt_intern_add(&p->known, key_of(p, &rows));
            if (p->known.failed || p->key.failed)
                return mt_out_of_memory(err);
            if (number < p->part_count)
                return mt_fail(err, MT_ECORRUPT, "%s is listed twice", rows.object.address);
            p->parts[p->part_count++] = (part){rows, i, .place = number};
        }
    }
    return MT_OK;
}

static void keep_if_whole(packer *p, const mt_column_group *group)
{
    for (size_t i = 0; i < group->file_count; i++) {
        size_t number = mt_intern_find(&p->known, key_of(p, &group->files[i]));
        if (number == SIZE_MAX || p->parts[number].fragment)
            return;
    }
    p->fragment_count++;
    for (size_t i = 0; i < group->file_count && !p->key.failed; i++) {
        part *kept = &p->parts[mt_intern_find(&p->known, key_of(p, &group->files[i]))];
        kept->fragment = p->fragment_count;
        kept->place = i;
    }
}

static uint64_t rows_of(const part *p)
{
    return p->rows.end - p->rows.start;
}

/* Those without a fragment come first, the largest ahead. */
static int compare_sizes(const void *a, const void *b)
{
    const part *x = a, *y = b;
    int order = MT_ORDER(x->fragment, y->fragment);
    order = order ? order : MT_ORDER(rows_of(y), rows_of(x));
    return order ? order : MT_ORDER(x->place, y->place);
}

static int compare_places(const void *a, const void *b)
{
    const part *x = a, *y = b;
    return x->fragment != y->fragment ? MT_ORDER(x->fragment, y->fragment)
                                      : MT_ORDER(x->place, y->place);
}

static mt_code spread(packer *p, mt_arena *arena, mt_err *err)
{
    qsort(p->parts, p->part_count, sizeof *p->parts, compare_sizes);
    size_t left = 0;
    uint64_t rows = 0;
    for (; left < p->part_count && !p->parts[left].fragment; left++)
        rows += rows_of(&p->parts[left]);
    size_t count = (rows + MT_TABLE_SEGMENT_ROWS - 1) / MT_TABLE_SEGMENT_ROWS;
    uint64_t *filled = MT_NEW(arena, uint64_t, count);
    if (!filled)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < left; i++) {
        size_t emptiest = i < count ? i : 0;
        for (size_t f = 1; i >= count && f < count; f++)
            emptiest = filled[f] < filled[emptiest] ? f : emptiest;
        filled[emptiest] += rows_of(&p->parts[i]);
        p->parts[i].fragment = p->fragment_count + emptiest + 1;
    }
    p->fragment_count += count;
    qsort(p->parts, p->part_count, sizeof *p->parts, compare_places);
    return MT_OK;
}

static mt_code assemble(const packer *p, mt_source *source, mt_arena *arena, mt_err *err)
{
    mt_group_file *files = MT_NEW(arena, mt_group_file, p->part_count);
    size_t *data_files = MT_NEW(arena, size_t, p->part_count);
    mt_column_group *groups = MT_NEW(arena, mt_column_group, p->fragment_count);
    source->fragments = MT_NEW(arena, mt_fragment, source->fragment_count = p->fragment_count);
    source->partitions = MT_NEW(arena, mt_partition_info, source->partition_count = 1);
    if (!files || !data_files || !groups || !source->fragments || !source->partitions)
        return mt_out_of_memory(err);
    *source->partitions = (mt_partition_info){.id = 1, MT_DEFAULT_PARTITION};
    for (size_t f = 0, i = 0; f < p->fragment_count; f++) {
        size_t first = i;
        for (; i < p->part_count && p->parts[i].fragment == f + 1; i++) {
            files[i] = p->parts[i].rows;
            data_files[i] = p->parts[i].data_file;
        }
        groups[f] = (mt_column_group){.files = files + first, i - first};
        source->fragments[f] = mt_table_fragment(&source->table, &groups[f]);
        source->fragments[f].data_files = data_files + first;
        source->partitions->stored_rows += source->fragments[f].rows;
    }
    return MT_OK;
}

mt_code mt_table_pack(mt_source *source, const mt_fragment *current, size_t current_count,
                      mt_arena *arena, mt_err *err)
{
    packer p = {0};
    mt_arena scratch = {0};
    mt_code rc = cut(&p, &source->table, &scratch, err);
    for (size_t i = 0; !rc && i < current_count; i++)
        if (current[i].files.group_count && current[i].files.groups->file_count)
            keep_if_whole(&p, current[i].files.groups);
    if (!rc && !(rc = mt_buffer_check(&p.key, err)) && !(rc = spread(&p, &scratch, err)))
        rc = assemble(&p, source, arena, err);
    mt_intern_free(&p.known);
    mt_buffer_free(&p.key);
    mt_arena_release(&scratch);
    return rc;
}
