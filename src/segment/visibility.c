#include "segment/visibility.h"

#include "base/bitset.h"
#include "model/column.h"
#include "model/schema.h"
#include "store/path.h"

mt_code mt_visibility_open(mt_visibility *visibility, mt_store *sources,
                           const mt_fragment *fragment, const mt_schema *source_schema,
                           bool for_ranges, mt_err *err)
{
    visibility->rules = fragment->rules;
    visibility->own = mt_deletes_empty(mt_schema_key(source_schema)->type);
    visibility->ttl_field = mt_schema_field_by_id(source_schema, fragment->rules.ttl_field_id);
    if (fragment->rules.ttl_field_id && !visibility->ttl_field)
        return mt_fail(err, MT_ECORRUPT, "%s: its TTL field is not in the schema", fragment->path);
    for (size_t i = 0; i < fragment->files.log_count; i++)
        if (mt_path_is_absolute(fragment->files.logs[i].object.address))
            MT_TRY(mt_deletes_add_log(&visibility->own, sources, &fragment->files.logs[i], err));
    return mt_deletes_seal(&visibility->own, for_ranges, err);
}

void mt_visibility_close(mt_visibility *visibility)
{
    mt_deletes_free(&visibility->own);
}

static mt_code judge_ttl_field(const mt_visibility *visibility, size_t first, size_t count,
                               uint64_t *live, mt_err *err)
{
    mt_column expiry = mt_column_of_width(sizeof(int64_t));
    mt_code rc =
        mt_resolver_read(visibility->resolver, visibility->ttl_field, first, count, &expiry, err);
    for (size_t row = 0; !rc && row < count; row++) {
        int64_t micros = mt_column_int(&expiry, row);
        if (!mt_column_is_null(&expiry, row) && micros >= 0 && micros <= visibility->rules.ttl_now)
            mt_bits_clear(live, row);
    }
    mt_column_free(&expiry);
    return rc;
}

mt_code mt_visibility_judge(const mt_visibility *visibility, size_t first, size_t count,
                            const mt_column *keys, const mt_column *timestamps, uint64_t *live,
                            mt_err *err)
{
    const mt_row_rules *rules = &visibility->rules;
    if (rules->commit_time)
        timestamps = NULL;
    if (keys)
        mt_deletes_apply(&visibility->own, NULL, keys, timestamps, rules->commit_time, live);
    if (keys && visibility->scope)
        mt_deletes_apply(visibility->shared, visibility->scope, keys, timestamps,
                         rules->commit_time, live);
    for (size_t row = 0; rules->expired_before && row < count; row++)
        if ((timestamps ? (uint64_t)mt_column_int(timestamps, row) : rules->commit_time) <
            rules->expired_before)
            mt_bits_clear(live, row);
    return visibility->ttl_field ? judge_ttl_field(visibility, first, count, live, err) : MT_OK;
}
