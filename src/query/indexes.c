#include "query/indexes.h"

#include <malloc.h>

#include "index/effort.h"
#include "model/schema.h"
#include "query/calibration.h"
#include "segment/scalar_index.h"
#include "segment/vector_build.h"

typedef struct {
    const mt_version *version;
    mt_scalar_index scalar;
    int64_t id;              /* Of a scalar index, among the pins; else 0. */
    const mt_field *vectors; /* If it is an approximate index. */
    mt_metric metric;
    mt_progress *progress;
} plan;

/* A mirror has its source's definitions, and some may mean nothing here. */
static plan make_plan(const mt_version *version, const mt_index_info *index, mt_arena *arena)
{
    plan p = {.version = version};
    const mt_field *field = mt_schema_field(&version->schema, index->field);
    if (field && !mt_type_is_vector(field->type) && field->type != MT_TEXT &&
        !mt_field_is_virtual_key(field) && !field->element && field->type != MT_ARRAY_OF_VECTOR &&
        !mt_field_check_readable(field, &(mt_err){0}) &&
        !mt_scalar_index_define(&version->schema, field, index->params, arena, &p.scalar,
                                &(mt_err){0}))
        p.id = mt_scalar_index_id(&p.scalar);
    mt_effort effort;
    if (field && mt_sketch_suits(field) &&
        !mt_effort_of_index(index->params, arena, &effort, &(mt_err){0}) && effort.approximate &&
        !mt_metric_for_field(mt_pairs_get(index->params, "metric_type"), field, &p.metric,
                             &(mt_err){0}))
        p.vectors = field;
    return p;
}

static mt_code build_vector_index(mt_version *version, const plan *p, mt_err *err)
{
    mt_vector_index *index;
    MT_TRY(mt_vector_index_build(version, p->vectors, p->metric, p->progress, &index, err));
    if (!index)
        return MT_OK;
    mt_bound_index *bound = mt_vector_index_bind(index, version);
    mt_code rc =
        bound ? mt_calibrate(version, p->vectors, bound, p->progress, err) : mt_out_of_memory(err);
    if (!rc)
        mt_version_attach_vector_index(version, bound);
    mt_bound_index_release(bound);
    mt_vector_index_release(index);
    malloc_trim(0); /* The allocator would keep what training and encoding have freed. */
    return rc;
}

static mt_code build_segment(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const plan *p = context;
    MT_TRY(mt_progress_step(p->progress, 0, err));
    return mt_scalar_index_build(p->version->segments[index], &p->scalar,
                                 mt_version_row_size(p->version, p->scalar.of.field), p->progress,
                                 err);
}

mt_code mt_version_build_index(mt_version *version, const mt_index_info *index,
                               mt_progress *progress, mt_err *err)
{
    mt_arena arena = {0};
    plan p = make_plan(version, index, &arena);
    p.progress = progress;
    mt_code rc = p.vectors ? build_vector_index(version, &p, err)
                           : mt_pool_run(version->site->pool, p.id ? version->segment_count : 0,
                                         build_segment, &p, err);
    mt_arena_release(&arena);
    return rc;
}

uint64_t mt_version_indexed_rows(const mt_version *version, const mt_index_info *index)
{
    mt_arena arena = {0};
    plan p = make_plan(version, index, &arena);
    mt_arena_release(&arena);
    if (p.vectors && version->rows >= MT_FEWEST_INDEXED_ROWS) {
        mt_bound_index *bound = mt_version_vector_index(version, p.vectors);
        uint64_t covered = bound ? bound->stored_rows : 0;
        mt_bound_index_release(bound);
        return covered;
    }
    int64_t id = p.id;
    uint64_t rows = 0;
    for (size_t s = 0; s < version->segment_count; s++) {
        mt_pinned *built =
            id ? mt_pins_find(mt_columns_pins(version->segments[s]->columns), id) : NULL;
        rows += built || !id ? version->segments[s]->rows : 0;
        mt_pinned_release(built);
    }
    return rows;
}

void mt_version_retain_indexes(mt_version *version, const mt_collection_info *collection)
{
    mt_arena arena = {0};
    int64_t *ids = MT_NEW(&arena, int64_t, collection->index_count);
    int64_t *vector_ids = MT_NEW(&arena, int64_t, collection->index_count);
    for (size_t i = 0; ids && vector_ids && i < collection->index_count; i++) {
        plan p = make_plan(version, &collection->indexes[i], &arena);
        ids[i] = p.id;
        vector_ids[i] = p.vectors ? p.vectors->id : -1;
    }
    if (!arena.failed)
        mt_version_retain_vector_indexes(version, vector_ids, collection->index_count);
    for (size_t s = 0; !arena.failed && s < version->segment_count; s++)
        mt_pins_retain_indexes(mt_columns_pins(version->segments[s]->columns), ids,
                               collection->index_count);
    mt_arena_release(&arena);
}
