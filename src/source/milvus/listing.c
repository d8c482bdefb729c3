#include "source/milvus/listing.h"

#include <stdlib.h>

#include "base/text.h"
#include "source/milvus/find.h"
#include "source/milvus/segment_files.h"

enum { MAX_FOLDERS = 100000 };

typedef struct {
    mt_snapshot_place place;
    atomic_uint_least64_t rows;
} tally;

typedef struct {
    const mt_source_request *request;
    mt_names addresses;
    mt_snapshot_info *items;
    mt_arena *lane_arenas;
    bool with_rows;
} lister;

static mt_code count_segment(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    tally *t = context;
    mt_arena scratch = {0};
    mt_descriptor descriptor;
    mt_code rc = mt_descriptor_read(&t->place, t->place.snapshot->descriptors.items[index],
                                    &scratch, &descriptor, err);
    if (!rc && descriptor.level != MT_LEVEL_L0)
        t->rows += descriptor.rows;
    mt_arena_release(&scratch);
    return rc;
}

static mt_code summarise(const mt_source_request *request, bool with_rows, mt_arena *scratch,
                         mt_arena *arena, mt_snapshot_info *out, mt_err *err)
{
    mt_snapshot snapshot;
    MT_TRY(mt_snapshot_read(request, scratch, &snapshot, err));
    tally t = {.place = {.request = request, .snapshot = &snapshot}};
    size_t count = snapshot.descriptors.count;
    MT_TRY(mt_relocation_find(request->store, request->address,
                              count ? snapshot.descriptors.items[0] : NULL, scratch,
                              &t.place.relocation, err));
    MT_TRY(mt_pool_run(request->pool, with_rows ? count : 0, count_segment, &t, err));
    out->collection = mt_arena_string(arena, snapshot.source.schema.name);
    out->name = mt_arena_string(arena, mt_pairs_get(snapshot.source.facts, "snapshot"));
    out->created = mt_arena_string(arena, mt_pairs_get(snapshot.source.facts, "created"));
    out->database = mt_arena_string(arena, snapshot.database);
    out->time = snapshot.create_time;
    out->stored_rows = t.rows;
    return MT_OK;
}

/* One damaged snapshot does not hide the others. */
static mt_code describe_one(void *context, size_t index, size_t lane, mt_err *err)
{
    const lister *l = context;
    mt_source_request request = *l->request;
    request.address = l->addresses.items[index];
    mt_arena scratch = {0}, *arena = &l->lane_arenas[lane];
    l->items[index] = (mt_snapshot_info){request.address, NULL, "", "", "", "", 0, 0};
    if (summarise(&request, l->with_rows, &scratch, arena, &l->items[index], err))
        l->items[index].problem = mt_arena_string(arena, err->message);
    mt_arena_release(&scratch);
    return mt_arena_check(arena, err);
}

static int compare_snapshots(const void *a, const void *b)
{
    const mt_snapshot_info *x = a, *y = b;
    int order = strcmp(x->collection, y->collection);
    order = order ? order : MT_ORDER(x->time, y->time);
    return order ? order : strverscmp(x->source, y->source);
}

mt_code mt_snapshots_describe(const mt_source_request *request, bool with_rows, mt_arena *arena,
                              mt_snapshot_list *out, mt_err *err)
{
    lister l = {.request = request, .addresses = {&request->address, 1}, .with_rows = with_rows};
    if (!mt_is_metadata_address(request->address))
        MT_TRY(mt_snapshots_find(request, MAX_FOLDERS, arena, &l.addresses, err));
    size_t lanes = mt_pool_lanes(request->pool);
    l.items = MT_NEW(arena, mt_snapshot_info, l.addresses.count);
    l.lane_arenas = MT_NEW(arena, mt_arena, lanes);
    if (!l.items || !l.lane_arenas)
        return mt_out_of_memory(err);
    mt_code rc = mt_pool_run(request->pool, l.addresses.count, describe_one, &l, err);
    for (size_t lane = 0; lane < lanes; lane++)
        mt_arena_adopt(arena, &l.lane_arenas[lane]);
    MT_TRY(rc);
    qsort(l.items, l.addresses.count, sizeof *l.items, compare_snapshots);
    *out = (mt_snapshot_list){l.items, l.addresses.count};
    return MT_OK;
}
