#include "query/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "query/fetch.h"

static mt_code count_block(void *total, const mt_block *block, size_t lane, mt_err *err)
{
    (void)lane, (void)err;
    atomic_fetch_add((atomic_uint_least64_t *)total, mt_bits_count(block->selected, block->rows));
    return MT_OK;
}

mt_code mt_rows_count(const mt_selection *selection, uint64_t *out, mt_err *err)
{
    atomic_uint_least64_t total = 0;
    MT_TRY(mt_selection_walk(selection, NULL, count_block, &total, err));
    *out = total;
    return MT_OK;
}

static mt_code collect_block(void *collectors, const mt_block *block, size_t lane, mt_err *err)
{
    MT_EACH_BIT (row, block->selected, block->rows) {
        mt_hit hit = mt_block_hit(block, row, 0);
        if (!mt_collector_add((mt_collector *)collectors + lane, &hit))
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
    mt_code rc = limit ? mt_selection_walk(selection, NULL, collect_block, collectors, err) : MT_OK;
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

mt_code mt_rows_mark_keys(mt_version *version, const mt_hit *hits, size_t count, uint64_t **marks,
                          mt_err *err)
{
    for (size_t s = 0; s < version->segment_count; s++)
        if (!marks[s] &&
            !(marks[s] = calloc(mt_bits_words(version->segments[s]->rows), sizeof(uint64_t))))
            return mt_out_of_memory(err);
    mt_value *keys = calloc(count + 1, sizeof *keys);
    if (!keys)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        keys[i] = version->key->type == MT_INT64
                      ? (mt_value){MT_VALUE_INT, .integer = hits[i].key.number}
                      : (mt_value){MT_VALUE_TEXT, .text = hits[i].key.text};
    mt_filter *filter;
    mt_code rc = mt_filter_of_keys(version, keys, count, &filter, err);
    if (!rc)
        rc = mt_selection_mark(&(mt_selection){.version = version, .filter = filter}, marks, err);
    mt_filter_free(filter);
    free(keys);
    return rc;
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
    mt_code rc = mt_filter_of_keys(version, keys, count, &filter, err);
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
