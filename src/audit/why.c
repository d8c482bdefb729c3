/* Whether a row is visible comes from the loaded version, as for any read; the logs only explain
 * it. Every key is looked at, since a bloom filter could be wrong. */
#include "audit/why.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "base/clock.h"
#include "codec/delete_log.h"
#include "model/column.h"
#include "model/schema.h"
#include "model/timestamp.h"
#include "query/collector.h"
#include "store/path.h"

typedef struct {
    const mt_delete_log *log;
    mt_buffer times; /* Of its deletes of the key. */
} mentions;

typedef struct {
    const mt_version *version;
    const mt_source *source;
    mt_arena *arena;
    mt_key key;
    mt_buffer hits;
    mentions *logs; /* The overlays, then each fragment's own. */
    size_t log_count;
} historian;

static mt_code search_log(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const historian *h = context;
    mentions *m = &h->logs[index];
    mt_delete_rows rows = mt_delete_rows_empty(h->version->key->type);
    mt_code rc = mt_delete_log_read(h->version->store, m->log, &rows, err);
    for (size_t row = 0; !rc && row < rows.keys.rows; row++)
        if (mt_key_compare(mt_key_at(&rows.keys, row), h->key) == 0)
            mt_buffer_add(&m->times, mt_column_bytes(&rows.timestamps, row).data, sizeof(uint64_t));
    mt_delete_rows_free(&rows);
    return rc ? rc : mt_buffer_check(&m->times, err);
}

static mt_code search_logs(historian *h, mt_err *err)
{
    const mt_source *source = h->source;
    size_t count = source->overlay_count;
    for (size_t f = 0; f < source->fragment_count; f++)
        count += source->fragments[f].files.log_count;
    if (!(h->logs = MT_NEW(h->arena, mentions, count)))
        return mt_out_of_memory(err);
    for (size_t i = 0; i < source->overlay_count; i++)
        h->logs[h->log_count++].log = &source->overlays[i];
    for (size_t f = 0; f < source->fragment_count; f++)
        for (size_t i = 0; i < source->fragments[f].files.log_count; i++)
            h->logs[h->log_count++].log = &source->fragments[f].files.logs[i];
    return mt_pool_run(h->version->readers, count, search_log, h, err);
}

static const char *spell_micros(int64_t micros, mt_arena *arena)
{
    char text[MT_TIMESTAMP_TEXT_SIZE];
    mt_timestamp_format(micros, NULL, text);
    return mt_arena_string(arena, text);
}

static const char *spell(uint64_t timestamp, mt_arena *arena)
{
    return spell_micros((int64_t)(timestamp >> MT_TIMESTAMP_COUNTER_BITS) * 1000, arena);
}

static bool applies(const historian *h, size_t log, const mt_fragment *fragment)
{
    bool found = false;
    for (size_t i = 0; i < fragment->overlay_count; i++)
        found |= fragment->overlays[i] == log;
    for (size_t i = 0; i < fragment->files.log_count; i++)
        found |= &fragment->files.logs[i] == h->logs[log].log;
    return found;
}

/* The first delete after the row's time; or without a fragment, the last of all. */
static void find_delete(const historian *h, const mt_fragment *fragment, uint64_t time,
                        mt_stored_copy *out)
{
    const mentions *log = NULL;
    uint64_t found = 0;
    for (size_t i = 0; i < h->log_count; i++) {
        const mentions *m = &h->logs[i];
        size_t count = m->times.size && (!fragment || applies(h, i, fragment))
                           ? m->times.size / sizeof found
                           : 0;
        for (size_t n = 0; n < count; n++) {
            uint64_t at = ((const uint64_t *)m->times.data)[n];
            if (at > time && (!log || (fragment ? at < found : at > found))) {
                log = m;
                found = at;
            }
        }
    }
    if (log) {
        out->hidden_by = mt_arena_string(h->arena, log->log->object.address);
        out->hidden_at = spell(found, h->arena);
    }
}

static mt_code find_expiry(const historian *h, const mt_fragment *fragment, mt_hit hit,
                           mt_stored_copy *out, mt_err *err)
{
    int64_t seconds;
    if (hit.time < fragment->rules.expired_before &&
        mt_parse_int64(mt_pairs_get(h->source->properties, "collection.ttl.seconds"), &seconds)) {
        out->hidden_by = "collection.ttl.seconds";
        out->hidden_at =
            spell(hit.time + ((uint64_t)seconds * 1000 << MT_TIMESTAMP_COUNTER_BITS), h->arena);
        return MT_OK;
    }
    const mt_field *field =
        mt_schema_field_by_id(&h->version->schema, fragment->rules.ttl_field_id);
    if (!field)
        return mt_fail(err, MT_EIO, "%s: %s", fragment->path, MT_OBJECT_CHANGED);
    mt_column expiry = mt_column_of_width(sizeof(int64_t));
    mt_code rc =
        mt_segment_take(h->version->segments[hit.segment], field, &hit.row, 1, &expiry, err);
    out->hidden_by = "ttl_field";
    out->hidden_at = rc ? NULL : spell_micros(mt_column_int(&expiry, 0), h->arena);
    mt_column_free(&expiry);
    return rc;
}

static mt_code explain(const historian *h, mt_hit hit, bool outdated, mt_stored_copy *out,
                       mt_err *err)
{
    const mt_segment *segment = h->version->segments[hit.segment];
    const mt_fragment *loaded = mt_columns_fragment(segment->columns),
                      *fragment = h->source->fragments;
    while (fragment < h->source->fragments + h->source->fragment_count &&
           strcmp(fragment->path, loaded->path) != 0)
        fragment++;
    if (fragment == h->source->fragments + h->source->fragment_count)
        return mt_fail(err, MT_EIO, "%s: %s", loaded->path, MT_OBJECT_CHANGED);
    *out = (mt_stored_copy){outdated ? "superseded" : "live",
                            mt_bits_get(segment->live, hit.row),
                            mt_arena_string(h->arena, mt_path_name(loaded->path)),
                            mt_arena_string(h->arena, loaded->partition),
                            spell(hit.time, h->arena),
                            .row = hit.row};
    if (out->visible)
        return MT_OK;
    find_delete(h, fragment, hit.time, out);
    out->state = out->hidden_by ? "deleted" : "expired";
    return out->hidden_by ? MT_OK : find_expiry(h, fragment, hit, out, err);
}

static int compare_hits(const void *a, const void *b)
{
    return mt_hit_compare_ages(b, a);
}

static mt_code tell(historian *h, mt_key_history *out, mt_err *err)
{
    for (uint32_t s = 0; s < h->version->segment_count; s++) {
        const mt_segment *segment = h->version->segments[s];
        for (uint32_t row = 0; row < segment->rows; row++)
            if (mt_key_compare(mt_segment_key(segment, row), h->key) == 0)
                mt_buffer_add(&h->hits, &(mt_hit){h->key, mt_segment_time(segment, row), s, row, 0},
                              sizeof(mt_hit));
    }
    mt_hit *hits = (mt_hit *)h->hits.data;
    size_t count = h->hits.size / sizeof *hits;
    mt_stored_copy *copies = MT_NEW(h->arena, mt_stored_copy, out->count = MT_MAX(count, 1));
    if (!(out->copies = copies) || h->hits.failed)
        return mt_out_of_memory(err);
    MT_TRY(search_logs(h, err));
    copies->state = "absent";
    if (count)
        qsort(hits, count, sizeof *hits, compare_hits);
    else
        find_delete(h, NULL, 0, copies);
    bool outdated = false;
    for (size_t i = count; i-- > 0; outdated |= copies[i].visible)
        MT_TRY(explain(h, hits[i], outdated, &copies[i], err));
    return mt_arena_check(h->arena, err);
}

mt_code mt_why_key(const mt_version *version, const mt_source *source, const char *key,
                   mt_arena *arena, mt_key_history *out, mt_err *err)
{
    historian h = {version, source, .arena = arena};
    if (version->key->type != MT_INT64)
        h.key.text = mt_text(mt_arena_string(arena, key));
    else if (!mt_parse_int64(key, &h.key.number))
        return mt_fail(err, MT_EPARAM, "the key, %s, is an Int64, which \"%.100s\" is not",
                       version->key->name, key);
    *out = (mt_key_history){mt_arena_string(arena, mt_pairs_get(source->facts, "snapshot")),
                            .key = mt_key_as_value(h.key, version->key->type)};
    mt_code rc = tell(&h, out, err);
    for (size_t i = 0; i < h.log_count; i++)
        mt_buffer_free(&h.logs[i].times);
    mt_buffer_free(&h.hits);
    return rc;
}
