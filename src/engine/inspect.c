/* What a loaded collection holds, and what its source says of itself. */
#include "engine/loading.h"
#include "refresh/refresh.h"

static mt_code inspect(mt_engine *engine, mt_handle *handle, mt_answer *answer, mt_err *err)
{
    mt_version *version;
    MT_TRY(mt_loading_acquire(engine, handle, &version, err));
    mt_arena *arena = &answer->arena;
    mt_segment_info *segments = MT_NEW(arena, mt_segment_info, version->segment_count);
    for (size_t i = 0; segments && i < version->segment_count; i++) {
        const mt_segment *segment = version->segments[i];
        const mt_fragment *fragment = mt_columns_fragment(segment->columns);
        segments[i] = (mt_segment_info){segment->id, mt_arena_string(arena, fragment->path),
                                        mt_arena_string(arena, fragment->partition), segment->rows,
                                        segment->live_rows};
    }
    size_t count = version->segment_count;
    mt_version_release(version);

    mt_source source;
    const mt_collection_record *record = handle->record;
    MT_TRY(
        mt_refresh_describe(&engine->site, record->info.source, record->spec, arena, &source, err));
    answer->view = handle->view;
    answer->view->references++;
    *(mt_inspection *)mt_answer_body(answer) = (mt_inspection){
        &record->info, source.facts, source.schema, source.properties, segments, count};
    return mt_arena_check(arena, err);
}

mt_code mt_collection_inspect(mt_engine *engine, mt_ref ref, const mt_inspection **out, mt_err *err)
{
    mt_answer *answer = mt_answer_new(NULL, sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, ref, &handle, err);
    if (!rc)
        rc = inspect(engine, &handle, answer, err);
    mt_handle_close(engine, &handle);
    *out = mt_answer_give(answer, rc);
    return rc;
}
