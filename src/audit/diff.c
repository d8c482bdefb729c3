/* A segment that both sides have with the same deletes is left out. It is loaded after all only if
 * it may hold another copy of a key that differs, since the newest copy is the one that counts. */
#include "audit/diff.h"

#include <math.h>

#include "audit/compare.h"
#include "audit/key_walk.h"
#include "audit/schema_diff.h"
#include "base/bitset.h"
#include "base/intern.h"
#include "segment/files.h"
#include "segment/key_files.h"

enum { OLD, NEW };

typedef struct {
    mt_diff_side given;
    size_t *twins; /* For each segment, the other side's of the same fragment, from 1; or 0. */
    bool *left_out;
    mt_version *version;
    size_t *places; /* Of the version's segments, among the given ones. */
} side;

typedef struct {
    mt_site *site;
    const mt_diff_request *request;
    mt_arena arena;
    side sides[2];
    mt_field_pairs fields;
    mt_buffer
        unsettled; /* Ascending keys that a copy in a segment that is left out could outdate. */
    mt_pairing pairing;
    mt_differences *differences;
    const char **names; /* For one change. */
    float *drifts;
} differ;

/* One of the two may be NULL. */
typedef mt_code key_visitor(differ *d, const mt_hit *old, const mt_hit *new, mt_err *err);

static mt_code join(differ *d, key_visitor *visit, mt_err *err)
{
    mt_key_walk old = {0}, new = {0};
    mt_code rc;
    if (!(rc = mt_key_walk_open(d->sides[OLD].version, &old, err)))
        rc = mt_key_walk_open(d->sides[NEW].version, &new, err);
    for (bool has_old = !rc && mt_key_walk_next(&old), has_new = !rc && mt_key_walk_next(&new);
         !rc && (has_old || has_new);) {
        int order = !has_old ? 1 : !has_new ? -1 : mt_key_compare(old.newest.key, new.newest.key);
        rc = visit(d, order <= 0 ? &old.newest : NULL, order >= 0 ? &new.newest : NULL, err);
        has_old = order <= 0 ? mt_key_walk_next(&old) : has_old;
        has_new = order >= 0 ? mt_key_walk_next(&new) : has_new;
    }
    mt_key_walk_close(&old);
    mt_key_walk_close(&new);
    return rc;
}

static void find_twins(differ *d)
{
    side *old = &d->sides[OLD], *new = &d->sides[NEW];
    mt_intern fragments = {0};
    bool distinct = d->fields.alike;
    for (size_t i = 0; distinct && i < old->given.contents.segment_count; i++)
        distinct =
            mt_intern_add(&fragments, mt_text(old->given.contents.segments[i].fragment)) == i;
    for (size_t i = 0; distinct && i < new->given.contents.segment_count; i++) {
        const mt_segment_record *segment = &new->given.contents.segments[i];
        size_t twin = mt_intern_find(&fragments, mt_text(segment->fragment));
        if (twin == SIZE_MAX || old->twins[twin])
            continue;
        new->twins[i] = twin + 1;
        old->twins[twin] = i + 1;
        new->left_out[i] = old->left_out[twin] =
            strcmp(segment->visibility, old->given.contents.segments[twin].visibility) == 0;
    }
    mt_intern_free(&fragments);
}

static mt_code load(differ *d, mt_err *err)
{
    for (side *s = d->sides; s < d->sides + MT_COUNT(d->sides); s++) {
        mt_contents contents = s->given.contents;
        if (!(contents.segments = MT_NEW(&d->arena, mt_segment_record, contents.segment_count)))
            return mt_out_of_memory(err);
        contents.segment_count = 0;
        for (size_t i = 0; i < s->given.contents.segment_count; i++) {
            if (!s->left_out[i]) {
                s->places[contents.segment_count] = i;
                contents.segments[contents.segment_count++] = s->given.contents.segments[i];
            }
        }
        mt_version *previous = s->version;
        mt_code rc = mt_version_load(d->site, s->given.record, &contents, previous,
                                     &(mt_progress){0}, &s->version, err);
        mt_version_release(previous);
        MT_TRY(rc);
    }
    return MT_OK;
}

static mt_code list_unsettled(differ *d, const mt_hit *old, const mt_hit *new, mt_err *err)
{
    if (!old || !new || old->time != new->time)
        mt_buffer_add(&d->unsettled, &(old ? old : new)->key, sizeof(mt_key));
    return mt_buffer_check(&d->unsettled, err);
}

/* Without statistics that can be read, it may. */
static mt_code recall_if_it_may_hold(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    differ *d = context;
    side *new = &d->sides[NEW];
    if (!new->left_out[index])
        return MT_OK;
    mt_arena scratch = {0};
    mt_fragment fragment;
    mt_key_stats stats = {0};
    mt_code rc =
        mt_segment_manifest_read(d->site, new->given.record->info.id,
                                 &new->given.contents.segments[index], &scratch, &fragment, err);
    mt_names files =
        rc ? (mt_names){0} : mt_key_files_needed(mt_key_files(&fragment, new->version->key));
    if (!files.count ||
        mt_key_files_read(new->version->store, files, new->version->key, &scratch, &stats,
                          &(mt_err){0}) ||
        mt_key_stats_admit_any(&stats, (const mt_key *)d->unsettled.data,
                               d->unsettled.size / sizeof(mt_key)))
        new->left_out[index] = d->sides[OLD].left_out[new->twins[index] - 1] = false;
    mt_arena_release(&scratch);
    return rc;
}

static mt_code pair_rows(differ *d, const mt_hit *old, const mt_hit *new, mt_err *err)
{
    if (!old || !new ||
        (old->row == new->row && d->sides[NEW].twins[d->sides[NEW].places[new->segment]] ==
                                     d->sides[OLD].places[old->segment] + 1))
        return MT_OK;
    mt_partner **partners = &d->pairing.partners[new->segment];
    if (!*partners &&
        !(*partners = MT_NEW(&d->arena, mt_partner, d->pairing.new->segments[new->segment]->rows)))
        return mt_out_of_memory(err);
    (*partners)[new->row] = (mt_partner){old->segment + 1, old->row};
    d->pairing.count++;
    return MT_OK;
}

static mt_code report_key(differ *d, const mt_hit *old, const mt_hit *new, mt_err *err)
{
    mt_change change = {!old   ? MT_ADDED
                        : !new ? MT_REMOVED
                               : MT_CHANGED,
                        mt_key_as_value((old ? old : new)->key, d->pairing.new->key->type),
                        {d->names, 0},
                        .drifts = d->drifts};
    for (size_t f = 0; old && new && d->pairing.partners[new->segment] && f < d->fields.count;
         f++) {
        const mt_differences *found = &d->differences[f];
        if (mt_bits_get(found->changed[new->segment], new->row)) {
            d->drifts[change.fields.count] =
                found->drifts ? found->drifts[new->segment][new->row] : NAN;
            d->names[change.fields.count++] = d->fields.new[f].name;
        }
    }
    return change.kind == MT_CHANGED && !change.fields.count
               ? MT_OK
               : d->request->visit(d->request->context, &change, err);
}

/* A column may have been rewritten under the same timestamps. */
static mt_code list_rewritten(differ *d, const mt_hit *old, const mt_hit *new, mt_err *err)
{
    bool changed = false;
    for (size_t f = 0; old && new && old->time == new->time && d->pairing.partners[new->segment] &&
                       f < d->fields.count;
         f++)
        changed |= mt_bits_get(d->differences[f].changed[new->segment], new->row);
    if (changed)
        mt_buffer_add(&d->unsettled, &new->key, sizeof(mt_key));
    return mt_buffer_check(&d->unsettled, err);
}

static size_t count_left_out(const side *s)
{
    size_t count = 0;
    for (size_t i = 0; i < s->given.contents.segment_count; i++)
        count += s->left_out[i];
    return count;
}

/* Loads the segments that may hold a key that the visitor lists. */
static mt_code recall(differ *d, key_visitor *list, bool *any, mt_err *err)
{
    const side *new = &d->sides[NEW];
    size_t before = count_left_out(new);
    d->unsettled.size = 0;
    if (before)
        MT_TRY(join(d, list, err));
    MT_TRY(mt_pool_run(new->version->readers,
                       d->unsettled.size ? new->given.contents.segment_count : 0,
                       recall_if_it_may_hold, d, err));
    return (*any = count_left_out(new) < before) ? load(d, err) : MT_OK;
}

static mt_code load_what_differs(differ *d, mt_err *err)
{
    for (side *s = d->sides; s < d->sides + MT_COUNT(d->sides); s++) {
        size_t count = s->given.contents.segment_count;
        *s = (side){s->given, MT_NEW(&d->arena, size_t, count), MT_NEW(&d->arena, bool, count),
                    .places = MT_NEW(&d->arena, size_t, count)};
    }
    MT_TRY(mt_arena_check(&d->arena, err));
    find_twins(d);
    MT_TRY(load(d, err));
    return recall(d, list_unsettled, &(bool){false}, err);
}

static mt_code compare_rows(differ *d, mt_err *err)
{
    d->pairing = (mt_pairing){
        d->sides[OLD].version, d->sides[NEW].version,
        .partners = MT_NEW(&d->arena, mt_partner *, d->sides[NEW].version->segment_count)};
    d->differences = MT_NEW(&d->arena, mt_differences, d->fields.count);
    d->names = MT_NEW(&d->arena, const char *, d->fields.count);
    d->drifts = MT_NEW(&d->arena, float, d->fields.count);
    MT_TRY(mt_arena_check(&d->arena, err));
    MT_TRY(join(d, pair_rows, err));
    for (size_t f = 0; f < d->fields.count; f++)
        mt_site_expect(d->site, d->pairing.count * (d->fields.new[f].dim + 1));
    for (size_t f = 0; f < d->fields.count; f++)
        MT_TRY(mt_compare_field(&d->pairing, &d->fields.old[f], &d->fields.new[f], &d->arena,
                                &d->differences[f], err));
    return MT_OK;
}

static mt_code diff(differ *d, mt_err *err)
{
    const mt_collection_info *old = &d->sides[OLD].given.record->info,
                             *new = &d->sides[NEW].given.record->info;
    MT_TRY(mt_schemas_pair(&old->schema, &new->schema, d->request->fields, &d->arena, &d->fields,
                           err));
    MT_TRY(load_what_differs(d, err));
    MT_TRY(compare_rows(d, err));
    bool again;
    MT_TRY(recall(d, list_rewritten, &again, err));
    if (again)
        MT_TRY(compare_rows(d, err));
    MT_TRY(mt_schemas_diff(old, new, d->request, &d->arena, err));
    return join(d, report_key, err);
}

mt_code mt_diff_sides(mt_site *site, mt_diff_side old, mt_diff_side new,
                      const mt_diff_request *request, mt_err *err)
{
    differ d = {site, request, .sides = {{.given = old}, {.given = new}}};
    mt_code rc = diff(&d, err);
    mt_version_release(d.sides[OLD].version);
    mt_version_release(d.sides[NEW].version);
    mt_buffer_free(&d.unsettled);
    mt_arena_release(&d.arena);
    return rc;
}
