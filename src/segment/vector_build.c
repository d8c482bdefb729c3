#include "segment/vector_build.h"

#include <stdlib.h>

#include "segment/vector_training.h"

enum { ROWS_IN_TASK = 3840, LEAST_FOR_TRAINING = 4 << 20, MOST_FOR_TRAINING = 256 << 20 };

typedef struct {
    size_t member, first;
} task;

typedef struct {
    const mt_version *version;
    mt_progress *progress;
    mt_cache *cache;
    mt_arena arena;
    mt_members members;
    const mt_vector_index *before; /* If its quantiser is kept. */
    mt_vector_index *index;

    mt_blob *records; /* Of each member. */
    task *tasks;
    size_t task_count;
} builder;

/* Those with a sketch, as far as the lists can number their rows. */
static mt_code find_members(builder *b, mt_err *err)
{
    mt_members *members = &b->members;
    if (!(members->items = MT_NEW(&b->arena, mt_member, b->version->segment_count)))
        return mt_out_of_memory(err);
    for (size_t s = 0; s < b->version->segment_count; s++) {
        const mt_segment *segment = b->version->segments[s];
        mt_pinned *sketch = members->rows + segment->rows + 64 * s < INT32_MAX
                                ? mt_segment_pinned_sketch(segment, members->field)
                                : NULL;
        if (!sketch)
            continue;
        members->items[members->count++] = (mt_member){segment, .sketch = sketch};
        members->rows += segment->rows;
    }
    return MT_OK;
}

/* The place of each of the index's members among ours, or SIZE_MAX. Gives how many have one. */
static size_t match_members(const builder *b, const mt_vector_index *index, size_t *places)
{
    size_t shared = 0;
    for (size_t old = 0, m = 0; old < index->lists.member_count; old++) {
        while (m < b->members.count && b->members.items[m].segment->id < index->member_ids[old])
            m++;
        bool found =
            m < b->members.count && b->members.items[m].segment->id == index->member_ids[old];
        shared += found;
        if (places)
            places[old] = found ? m : SIZE_MAX;
    }
    return shared;
}

static mt_code find_quantiser(builder *b, size_t memory, mt_err *err)
{
    mt_vector_index *index = b->index;
    if (b->before) {
        index->learnt =
            (mt_blob){mt_alloc_aligned(b->before->learnt.size), b->before->learnt.size, false};
        if (!index->learnt.data)
            return mt_out_of_memory(err);
        memcpy(index->learnt.data, b->before->learnt.data, index->learnt.size);
    } else if (!mt_quantiser_recall(b->cache, &b->members, &index->learnt)) {
        MT_TRY(mt_quantiser_train(b->version->site->pool, &b->members, memory, b->progress,
                                  &index->learnt, err));
    }
    index->lineage = mt_quantiser_remember(b->cache, &b->members, index->learnt);
    index->quantiser = mt_quantiser_over(index->learnt.data);
    index->centroids = mt_assigner_new(index->quantiser.shape, &index->arena);
    index->list_terms = MT_NEW(&index->arena, float, index->centroids.count);
    MT_TRY(mt_arena_check(&index->arena, err));
    mt_assigner_set(&index->centroids, index->quantiser.centroids);
    for (size_t i = 0; i < index->centroids.count; i++)
        index->list_terms[i] = index->centroids.squares[i] - index->quantiser.lifts[i];
    return MT_OK;
}

static mt_lineage records_lineage(const builder *b, size_t member)
{
    mt_lineage lineage = mt_lineage_derive(b->members.items[member].column, "records",
                                           &b->index->lineage.digest, sizeof(mt_digest));
    lineage.known &= b->index->lineage.known;
    return lineage;
}

static bool make_room(builder *b, size_t member)
{
    size_t size =
        b->members.items[member].segment->rows * mt_record_size(b->index->quantiser.shape);
    return (b->records[member] = (mt_blob){calloc(1, size), size, false}).data;
}

static mt_code unpack_records(builder *b, mt_err *err)
{
    size_t count = b->before->lists.member_count;
    size_t *places = MT_NEW(&b->arena, size_t, count), *rows = MT_NEW(&b->arena, size_t, count);
    uint8_t **records = MT_NEW(&b->arena, uint8_t *, count);
    if (!places || !rows || !records)
        return mt_out_of_memory(err);
    match_members(b, b->before, places);
    for (size_t old = 0; old < count; old++) {
        if (places[old] == SIZE_MAX)
            continue;
        if (!make_room(b, places[old]))
            return mt_out_of_memory(err);
        records[old] = b->records[places[old]].data;
        rows[old] = b->members.items[places[old]].segment->rows;
    }
    mt_lists_unpack(&b->before->lists, b->index->quantiser.shape, records, rows);
    return MT_OK;
}

static mt_code encode_rows(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const builder *b = context;
    task t = b->tasks[index];
    const mt_member *member = &b->members.items[t.member];
    mt_sketch sketch = {(uint8_t *)mt_sketch_at(member->sketch->sketch, t.first),
                        member->sketch->sketch.size};
    MT_TRY(mt_encode(
        &b->index->quantiser, &b->index->centroids, sketch,
        MT_MIN(member->segment->rows - t.first, (size_t)ROWS_IN_TASK),
        b->records[t.member].data + t.first * mt_record_size(b->index->quantiser.shape), err));
    return mt_progress_step(b->progress, 1, err);
}

static mt_code find_records(builder *b, mt_err *err)
{
    const mt_quantiser *quantiser = &b->index->quantiser;

    b->tasks = MT_NEW(&b->arena, task, b->members.rows / ROWS_IN_TASK + b->members.count);
    MT_TRY(mt_arena_check(&b->arena, err));

    if (b->before)
        MT_TRY(unpack_records(b, err));
    for (size_t m = 0; m < b->members.count; m++) {
        mt_lineage name = records_lineage(b, m);
        size_t rows = b->members.items[m].segment->rows;
        if (b->records[m].data ||
            (name.known && mt_cache_map(b->cache, name.digest,
                                        rows * mt_record_size(quantiser->shape), &b->records[m])))
            continue;
        if (!make_room(b, m))
            return mt_out_of_memory(err);
        for (size_t first = 0; first < rows; first += ROWS_IN_TASK)
            b->tasks[b->task_count++] = (task){m, first};
    }
    mt_progress_phase(b->progress, 90, b->task_count);
    MT_TRY(mt_pool_run(b->version->site->pool, b->task_count, encode_rows, b, err));
    for (const task *t = b->tasks; t < b->tasks + b->task_count; t++) {
        mt_lineage name = t->first ? (mt_lineage){0} : records_lineage(b, t->member);
        if (name.known)
            mt_cache_keep(b->cache, name.digest,
                          (mt_bytes){b->records[t->member].data, b->records[t->member].size});
    }
    return MT_OK;
}

static mt_code build(builder *b, size_t training_memory, mt_err *err)
{
    mt_vector_index *index = b->index;
    size_t count = b->members.count;
    mt_bytes *records = MT_NEW(&b->arena, mt_bytes, count);
    index->member_ids = MT_NEW(&index->arena, int64_t, count);
    if (!records || !index->member_ids || !(b->records = MT_NEW(&b->arena, mt_blob, count)))
        return mt_out_of_memory(err);
    for (mt_member *m = b->members.items; m < b->members.items + count; m++)
        MT_TRY(mt_lineage_of(m->segment, b->members.field, &m->column, err));
    MT_TRY(find_quantiser(b, training_memory, err));
    MT_TRY(find_records(b, err));
    for (size_t m = 0; m < count; m++) {
        const mt_member *member = &b->members.items[m];
        records[m] = (mt_bytes){b->records[m].data, b->records[m].size};
        index->member_ids[m] = member->segment->id;
        index->lineage =
            mt_lineage_derive(index->lineage, "member", &member->column.digest, sizeof(mt_digest));
        index->lineage.known &= member->column.known;
    }
    MT_TRY(mt_lists_build(index->quantiser.shape, records, count, &index->lists, err));
    size_t size = mt_lists_memory(index->quantiser.shape, count, b->members.rows) +
                  index->learnt.size + index->arena.used;
    mt_budget_settle(&index->site->resident, index->charged, size);
    index->charged = size;
    index->site->freed_memory = true;
    return MT_OK;
}

/* Records and lists are in memory together, each with a code of at most this size and some more. */
static mt_code build_if_it_fits(builder *b, mt_err *err)
{
    mt_site *site = b->version->site;
    size_t needed = 2 * b->members.rows * (MT_MAX(b->members.field->dim / 8, 48) + 24);
    size_t spare =
        site->resident.limit - MT_MIN(site->resident.used + needed, site->resident.limit);
    size_t training =
        MT_MIN(MT_MAX(spare / 2, (size_t)LEAST_FOR_TRAINING), (size_t)MOST_FOR_TRAINING);
    if (!(b->index = malloc(sizeof *b->index)))
        return mt_out_of_memory(err);
    *b->index = (mt_vector_index){.references = 1,
                                  .site = site,
                                  .field_id = b->members.field->id,
                                  .metric = b->members.metric};
    if (mt_budget_reserve(&site->resident, needed + training)) {
        b->index->charged = needed + training;
        return build(b, training, err);
    }
    site->wants_memory = true;
    return MT_OK;
}

mt_code mt_vector_index_build(const mt_version *version, const mt_field *field, mt_metric metric,
                              mt_progress *progress, mt_vector_index **out, mt_err *err)
{
    builder b = {version, progress, mt_access_cache(version->site->access),
                 .members = {field, .metric = metric}};
    mt_bound_index *current = mt_version_vector_index(version, field);
    mt_code rc = find_members(&b, err);
    size_t shared = !rc && current && current->index->metric == metric
                        ? match_members(&b, current->index, NULL)
                        : 0;
    if (shared && mt_quantiser_serves(current->index->quantiser.shape, &b.members))
        b.before = current->index;
    bool up_to_date =
        shared && shared == b.members.count && shared == current->index->lists.member_count;
    if (!rc && !up_to_date && b.members.rows >= MT_FEWEST_INDEXED_ROWS)
        rc = build_if_it_fits(&b, err);
    *out = !rc && b.index && b.index->lists.blocks ? b.index : NULL;
    if (!*out)
        mt_vector_index_release(b.index);
    for (size_t m = 0; m < b.members.count; m++) {
        mt_pinned_release(b.members.items[m].sketch);
        if (b.records)
            mt_blob_free(&b.records[m]);
    }
    mt_bound_index_release(current);
    mt_arena_release(&b.arena);
    return rc;
}
