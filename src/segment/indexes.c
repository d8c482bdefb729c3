#include "segment/indexes.h"

#include "model/schema.h"
#include "segment/scalar_index.h"

typedef struct {
    const mt_version *version;
    mt_scalar_index scalar;
    int64_t id; /* Among the pins; 0 if there is nothing to build. */
    mt_progress *progress;
} plan;

/* A mirror has its source's definitions, and some may mean nothing here. */
static plan make_plan(const mt_version *version, const mt_index_info *index, mt_arena *arena)
{
    plan p = {.version = version};
    const mt_field *field = mt_schema_field(&version->schema, index->field);
    if (field && !mt_type_is_vector(field->type) && field->type != MT_TEXT &&
        !mt_field_is_virtual_key(field) && !mt_field_check_readable(field, &(mt_err){0}) &&
        !mt_scalar_index_define(&version->schema, field, index->params, arena, &p.scalar,
                                &(mt_err){0}))
        p.id = mt_scalar_index_id(&p.scalar);
    return p;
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

mt_code mt_version_build_index(const mt_version *version, const mt_index_info *index,
                               mt_progress *progress, mt_err *err)
{
    mt_arena arena = {0};
    plan p = make_plan(version, index, &arena);
    p.progress = progress;
    mt_code rc =
        mt_pool_run(version->site->pool, p.id ? version->segment_count : 0, build_segment, &p, err);
    mt_arena_release(&arena);
    return rc;
}

uint64_t mt_version_indexed_rows(const mt_version *version, const mt_index_info *index)
{
    mt_arena arena = {0};
    int64_t id = make_plan(version, index, &arena).id;
    mt_arena_release(&arena);
    uint64_t rows = 0;
    for (size_t s = 0; s < version->segment_count; s++) {
        mt_pinned *built =
            id ? mt_pins_find(mt_columns_pins(version->segments[s]->columns), id) : NULL;
        rows += built || !id ? version->segments[s]->rows : 0;
        mt_pinned_release(built);
    }
    return rows;
}

void mt_version_retain_indexes(const mt_version *version, const mt_collection_info *collection)
{
    mt_arena arena = {0};
    int64_t *ids = MT_NEW(&arena, int64_t, collection->index_count);
    for (size_t i = 0; ids && i < collection->index_count; i++)
        ids[i] = make_plan(version, &collection->indexes[i], &arena).id;
    for (size_t s = 0; !arena.failed && s < version->segment_count; s++)
        mt_pins_retain_indexes(mt_columns_pins(version->segments[s]->columns), ids,
                               collection->index_count);
    mt_arena_release(&arena);
}
