#include "segment/version.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "model/schema.h"
#include "model/type.h"

mt_version *mt_version_share(mt_version *version)
{
    if (version)
        version->references++;
    return version;
}

void mt_version_release(mt_version *version)
{
    if (!version || atomic_fetch_sub(&version->references, 1) > 1)
        return;
    for (size_t i = 0; i < version->segment_count; i++)
        mt_segment_release(version->segments[i]);
    mt_key_index_release(version->key_index);
    mt_store_close(version->store);
    mt_arena_release(&version->arena);
    free(version);
}

typedef struct {
    const mt_version *version;
    const mt_field *field;
    size_t row_size;
    mt_progress *progress;
} pinning;

size_t mt_version_row_size(const mt_version *version, const mt_field *field)
{
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, field->id);
    uint64_t size;
    if (mt_parse_uint64(mt_pairs_get(version->row_sizes, id), &size))
        return MT_MAX(size, 1);
    return MT_MAX(mt_type_width(field->type, field->dim), 1);
}

static mt_code pin_segment(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    const pinning *p = context;
    const mt_segment *segment = p->version->segments[index];
    if (p->field->primary && segment->keys && !p->version->key_index)
        mt_columns_load_key_stats(segment->columns, p->field);
    else if (!p->field->primary)
        MT_TRY(mt_columns_pin(segment->columns, p->field, p->row_size, false, p->progress, err));
    return mt_progress_step(p->progress, segment->rows * p->row_size, err);
}

mt_code mt_version_pin(const mt_version *version, const mt_field *fields, size_t count,
                       mt_progress *progress, mt_err *err)
{
    for (size_t i = 0; i < count; i++) {
        pinning p = {version, &fields[i], mt_version_row_size(version, &fields[i]), progress};
        MT_TRY(mt_pool_run(version->readers, version->segment_count, pin_segment, &p, err));
    }
    return MT_OK;
}

static int compare_sizes(const void *a, const void *b, void *version)
{
    /* Vectors first: every search reads all of them, but only the hits of the other fields. */
    const mt_field *x = a, *y = b;
    int order = MT_ORDER(mt_type_is_vector(y->type), mt_type_is_vector(x->type));
    return order ? order
                 : MT_ORDER(mt_version_row_size(version, x), mt_version_row_size(version, y));
}

mt_code mt_version_warm(const mt_version *version, mt_progress *progress, mt_err *err)
{
    if (version->site->on_demand)
        return MT_OK;
    size_t count = version->schema.field_count;
    mt_field *fields = malloc(count * sizeof *fields);
    if (!fields)
        return mt_out_of_memory(err);
    memcpy(fields, version->schema.fields, count * sizeof *fields);
    qsort_r(fields, count, sizeof *fields, compare_sizes, (void *)version);

    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += version->rows * mt_version_row_size(version, &fields[i]);
    mt_progress_phase(progress, 100, bytes);

    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < count; i++) {
        rc = mt_version_pin(version, &fields[i], 1, progress, err);
        if (rc && version->mirror && rc != MT_ECANCELLED && rc != MT_ETIMEOUT) {
            mt_log(MT_LOG_WARNING, "%s: %s", version->schema.name, err->message);
            rc = MT_OK;
        }
    }
    free(fields);
    return rc;
}
