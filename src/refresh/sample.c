#include "refresh/sample.h"

#include <inttypes.h>

#include "model/column.h"
#include "model/schema.h"
#include "model/type.h"
#include "segment/resolver.h"

enum { SAMPLED_FRAGMENTS = 3, SAMPLED_ROWS = 1024 };

static mt_code sample_field(mt_resolver *const *resolvers, const size_t *rows, size_t count,
                            const mt_field *field, size_t *out, mt_err *err)
{
    mt_column values;
    mt_code rc = mt_column_init(&values, field) ? MT_OK : mt_out_of_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = mt_resolver_read(resolvers[i], field, 0, rows[i], &values, err);
    *out = !rc && values.rows ? mt_column_memory(&values) / values.rows : 0;
    mt_column_free(&values);
    return rc;
}

mt_code mt_sample_row_sizes(mt_store *store, const mt_source *source, mt_arena *arena,
                            mt_collection_record *collection, mt_err *err)
{
    const mt_schema *schema = &collection->info.schema;
    mt_pair *sizes = MT_NEW(arena, mt_pair, schema->field_count);
    mt_code rc = sizes ? MT_OK : mt_out_of_memory(err);
    collection->row_sizes = (mt_pairs){sizes, 0};

    mt_resolver *resolvers[SAMPLED_FRAGMENTS] = {0};
    size_t rows[SAMPLED_FRAGMENTS],
        count = MT_MIN(source->fragment_count, (size_t)SAMPLED_FRAGMENTS);
    for (size_t i = 0; !rc && i < count; i++) {
        const mt_fragment *fragment =
            &source->fragments[(2 * i + 1) * source->fragment_count / (2 * count)];
        rows[i] = MT_MIN(fragment->rows, (uint64_t)SAMPLED_ROWS);
        rc = mt_resolver_open(store, NULL, fragment, &resolvers[i], err);
    }
    for (const mt_field *field = schema->fields;
         !rc && field < schema->fields + schema->field_count; field++) {
        size_t size;
        if (mt_type_width(field->type, field->dim) || mt_field_is_own(field))
            continue;
        if (!(rc = sample_field(resolvers, rows, count, field, &size, err)))
            sizes[collection->row_sizes.count++] = (mt_pair){
                mt_arena_format(arena, "%" PRId64, field->id), mt_arena_format(arena, "%zu", size)};
        else if (collection->info.mirror) /* The request that asks for the field will say why. */
            rc = MT_OK;
    }
    for (size_t i = 0; i < count; i++)
        mt_resolver_close(resolvers[i]);
    return rc ? rc : mt_arena_check(arena, err);
}
