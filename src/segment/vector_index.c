#include "segment/vector_index.h"

#include <stdlib.h>

void mt_vector_index_release(mt_vector_index *index)
{
    if (!index || atomic_fetch_sub(&index->references, 1) > 1)
        return;
    mt_lists_free(&index->lists);
    mt_blob_free(&index->learnt);
    mt_arena_release(&index->arena);
    mt_budget_settle(&index->site->resident, index->charged, 0);
    free(index);
}

void mt_bound_index_release(mt_bound_index *bound)
{
    if (!bound || atomic_fetch_sub(&bound->references, 1) > 1)
        return;
    mt_vector_index_release(bound->index);
    mt_arena_release(&bound->arena);
    free(bound);
}

mt_bound_index *mt_vector_index_bind(mt_vector_index *index, const mt_version *version)
{
    const mt_lists *lists = &index->lists;
    mt_bound_index *bound = malloc(sizeof *bound);
    if (!bound)
        return NULL;
    *bound = (mt_bound_index){.references = 1, .index = index};
    index->references++;
    bound->segments = MT_NEW(&bound->arena, uint32_t, lists->member_count);
    const uint64_t **live = MT_NEW(&bound->arena, const uint64_t *, lists->member_count);
    if (!bound->segments || !live) {
        mt_bound_index_release(bound);
        return NULL;
    }
    for (uint32_t m = 0, s = 0; m < lists->member_count; m++) {
        while (s < version->segment_count && version->segments[s]->id < index->member_ids[m])
            s++;
        bound->segments[m] = MT_NO_SEGMENT;
        if (s == version->segment_count || version->segments[s]->id != index->member_ids[m])
            continue;
        const mt_segment *segment = version->segments[bound->segments[m] = s];
        live[m] = segment->live;
        bound->stored_rows += segment->rows;
    }
    if (mt_lists_select(lists, live, &bound->arena, &bound->live))
        return bound;
    mt_bound_index_release(bound);
    return NULL;
}

/* With the lock held. */
static void detach(mt_bound_index **link)
{
    mt_bound_index *bound = *link;
    *link = bound->next;
    bound->index->site->freed_memory = true;
    mt_bound_index_release(bound);
}

void mt_version_attach_vector_index(mt_version *version, mt_bound_index *bound)
{
    pthread_mutex_lock(&version->site->lock);
    mt_bound_index **link = &version->vector_indexes;
    while (*link && (*link)->index->field_id != bound->index->field_id)
        link = &(*link)->next;
    if (*link)
        detach(link);
    bound->references++;
    bound->next = *link;
    *link = bound;
    pthread_mutex_unlock(&version->site->lock);
}

mt_bound_index *mt_version_vector_index(const mt_version *version, const mt_field *field)
{
    pthread_mutex_lock(&version->site->lock);
    mt_bound_index *bound = version->vector_indexes;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the version holds a reference. */
    while (bound && bound->index->field_id != field->id)
        bound = bound->next;
    if (bound)
        bound->references++;
    pthread_mutex_unlock(&version->site->lock);
    return bound;
}

void mt_version_inherit_vector_indexes(mt_version *version, const mt_version *previous)
{
    for (size_t i = 0; i < version->schema.field_count; i++) {
        mt_bound_index *before = mt_version_vector_index(previous, &version->schema.fields[i]);
        mt_bound_index *bound = before ? mt_vector_index_bind(before->index, version) : NULL;
        if (bound && bound->stored_rows)
            mt_version_attach_vector_index(version, bound);
        mt_bound_index_release(bound);
        mt_bound_index_release(before);
    }
}

void mt_version_retain_vector_indexes(mt_version *version, const int64_t *field_ids, size_t count)
{
    pthread_mutex_lock(&version->site->lock);
    for (mt_bound_index **link = &version->vector_indexes; *link;) {
        bool wanted = false;
        for (size_t i = 0; i < count; i++)
            wanted |= field_ids[i] == (*link)->index->field_id;
        if (wanted)
            link = &(*link)->next;
        else
            detach(link);
    }
    pthread_mutex_unlock(&version->site->lock);
}
