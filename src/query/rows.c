#include "query/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "query/fetch.h"

enum { KEYS_AT_ONCE = 1 << 20 };

static mt_code count_block(void *total, const mt_rows *block, size_t lane, mt_err *err)
{
    (void)lane, (void)err;
    atomic_fetch_add((atomic_uint_least64_t *)total, mt_bits_count(block->selected, block->rows));
    return MT_OK;
}

mt_code mt_rows_count(const mt_selection *selection, uint64_t *out, mt_err *err)
{
    atomic_uint_least64_t total = 0;
    MT_TRY(mt_selection_walk(selection, (mt_wanted){0}, count_block, &total, err));
    *out = total;
    return MT_OK;
}

static mt_code collect_block(void *collectors, const mt_rows *block, size_t lane, mt_err *err)
{
    mt_collector *collector = (mt_collector *)collectors + lane;
    MT_EACH_BIT (row, block->selected, block->rows) {
        mt_hit hit = mt_rows_hit(block, row, 0);
        if (block->segment->keys_ascend && collector->full &&
            mt_key_compare(hit.key, collector->last.key) > 0)
            break;
        if (!mt_collector_add(collector, &hit))
            return mt_out_of_memory(err);
    }
    return MT_OK;
}

mt_code mt_rows_list(const mt_selection *selection, size_t offset, size_t limit, mt_buffer *hits,
                     mt_err *err)
{
    size_t lanes = mt_selection_lanes(selection), count;
    mt_collector *collectors = calloc(lanes, sizeof *collectors);
    if (!collectors)
        return mt_out_of_memory(err);
    for (size_t lane = 0; lane < lanes; lane++)
        collectors[lane].limit = limit > SIZE_MAX - offset ? SIZE_MAX : offset + limit;
    mt_code rc = limit
                     ? mt_selection_walk(selection, (mt_wanted){0}, collect_block, collectors, err)
                     : MT_OK;
    for (size_t lane = 1; lane < lanes; lane++)
        if (!mt_collector_merge(collectors, &collectors[lane]) && !rc)
            rc = mt_out_of_memory(err);
    if (!rc) {
        const mt_hit *sorted = mt_collector_settle(collectors, &count);
        if (count > offset)
            mt_buffer_add(hits, sorted + offset, (count - offset) * sizeof *sorted);
        rc = mt_buffer_check(hits, err);
    }
    mt_collector_free(collectors);
    free(collectors);
    return rc;
}

static mt_code compile_keys(const mt_version *version, const mt_value *keys, size_t count,
                            mt_filter **out, mt_err *err)
{
    mt_buffer text = {0};
    mt_buffer_format(&text, "%s in {keys}", version->key->name);
    mt_template list = {"keys", {MT_VALUE_LIST, .list = {keys, count}}};
    mt_filter_scope scope = {.schema = &version->schema, .templates = &list, .template_count = 1};
    *out = NULL;
    mt_code rc = text.failed ? mt_out_of_memory(err)
                             : mt_filter_compile(mt_buffer_bytes(&text), &scope, out, err);
    mt_buffer_free(&text);
    return rc;
}

/* Visits every live copy of the hits' keys. */
static mt_code walk_copies(mt_version *version, const mt_hit *hits, size_t count,
                           mt_rows_visitor *visit, void *context, mt_err *err)
{
    mt_value *keys = calloc(MT_MIN(count, (size_t)KEYS_AT_ONCE) + 1, sizeof *keys);
    mt_code rc = keys ? MT_OK : mt_out_of_memory(err);
    for (size_t next = 0; !rc && next < count;) {
        size_t taken = 0, bytes = 0;
        for (; next < count && taken < KEYS_AT_ONCE && bytes < MT_FILTER_MAX_BYTES / 2;
             bytes += hits[next++].key.text.size)
            keys[taken++] = mt_key_as_value(hits[next].key, version->key->type);
        mt_filter *filter;
        if (!(rc = compile_keys(version, keys, taken, &filter, err)))
            rc = mt_selection_walk(&(mt_selection){version, .filter = filter}, (mt_wanted){0},
                                   visit, context, err);
        mt_filter_free(filter);
    }
    free(keys);
    return rc;
}

mt_code mt_rows_mark_keys(mt_version *version, const mt_hit *hits, size_t count, uint64_t **marks,
                          mt_err *err)
{
    for (size_t s = 0; s < version->segment_count; s++)
        if (!marks[s] &&
            !(marks[s] = calloc(mt_bits_words(version->segments[s]->rows), sizeof(uint64_t))))
            return mt_out_of_memory(err);
    return walk_copies(version, hits, count, mt_rows_mark, marks, err);
}

static mt_code gather_block(void *lanes, const mt_rows *block, size_t lane, mt_err *err)
{
    mt_buffer *hits = (mt_buffer *)lanes + lane;
    MT_EACH_BIT (row, block->selected, block->rows) {
        mt_hit hit = mt_rows_hit(block, row, 0);
        mt_buffer_add(hits, &hit, sizeof hit);
    }
    return mt_buffer_check(hits, err);
}

mt_code mt_rows_copies(mt_version *version, const mt_hit *hits, size_t count, mt_buffer *out,
                       mt_err *err)
{
    size_t lanes = mt_selection_lanes(&(mt_selection){.version = version});
    mt_buffer *found = calloc(lanes, sizeof *found);
    mt_code rc =
        found ? walk_copies(version, hits, count, gather_block, found, err) : mt_out_of_memory(err);
    for (size_t lane = 0; found && lane < lanes; lane++) {
        mt_buffer_add(out, found[lane].data, found[lane].size);
        mt_buffer_free(&found[lane]);
    }
    free(found);
    return rc ? rc : mt_buffer_check(out, err);
}

static int compare_to_hit(const void *key, const void *hit)
{
    return mt_key_compare(*(const mt_key *)key, ((const mt_hit *)hit)->key);
}

static mt_code fail_for_key(mt_value key, const char *problem, mt_err *err)
{
    if (key.kind == MT_VALUE_INT)
        return mt_fail(err, MT_EPARAM, "the key %" PRId64 " %s", key.integer, problem);
    return mt_fail(err, MT_EPARAM, "the key \"%.*s\" %s", MT_QUOTE(key.text), problem);
}

mt_code mt_rows_look_up(mt_version *version, const mt_field *field, const mt_value *keys,
                        size_t count, mt_column *out, mt_err *err)
{
    mt_value_kind kind = version->key->type == MT_INT64 ? MT_VALUE_INT : MT_VALUE_TEXT;
    for (size_t i = 0; i < count; i++)
        if (keys[i].kind != kind)
            return fail_for_key(keys[i], kind == MT_VALUE_INT ? "is no Int64" : "is no VarChar",
                                err);
    mt_filter *filter;
    mt_buffer found = {0}, ordered = {0};
    mt_code rc = compile_keys(version, keys, count, &filter, err);
    if (!rc)
        rc = mt_rows_list(&(mt_selection){.version = version, .filter = filter}, 0, count, &found,
                          err);
    for (size_t i = 0; !rc && i < count; i++) {
        mt_key key = mt_key_of_value(keys[i]);
        const mt_hit *hit = found.size ? bsearch(&key, found.data, found.size / sizeof *hit,
                                                 sizeof *hit, compare_to_hit)
                                       : NULL;
        if (hit)
            mt_buffer_add(&ordered, hit, sizeof *hit);
        rc = hit ? mt_buffer_check(&ordered, err) : fail_for_key(keys[i], "is in no live row", err);
    }
    if (!rc)
        rc = mt_fetch(version, field, 1, (const mt_hit *)ordered.data, count, out, err);
    for (size_t i = 0; !rc && i < count; i++)
        if (mt_column_is_null(out, i))
            rc = fail_for_key(keys[i], "has a null vector", err);
    mt_filter_free(filter);
    mt_buffer_free(&found);
    mt_buffer_free(&ordered);
    return rc;
}
