#include "filter/accessor.h"

#include "filter/tree.h"
#include "model/schema.h"

/* A filter has no use for a vector, and would take any unknown name for a mistake in its text. */
static mt_code check_field(const char *text, const mt_schema *schema, mt_arena *arena, mt_err *err)
{
    const char *name =
        mt_arena_text(arena, mt_text_trim((mt_bytes){(const uint8_t *)text, strcspn(text, "[")}));
    if (!name)
        return mt_out_of_memory(err);
    const mt_field *field = mt_schema_field(schema, name);
    if (!field && !mt_schema_dynamic_field(schema))
        return mt_fail(err, MT_ENOFIELD, "field not found[field=%.255s]", name);
    if (field && mt_type_is_vector(field->type))
        return mt_fail(err, MT_EPARAM, "field %s is a vector", name);
    return MT_OK;
}

mt_code mt_accessor_compile(const char *text, const mt_schema *schema, mt_arena *arena,
                            mt_accessor *out, mt_err *err)
{
    MT_TRY(check_field(text, schema, arena, err));
    mt_filter holder = {0};
    mt_code rc = mt_filter_parse_accessor(mt_text(text), &(mt_filter_scope){.schema = schema},
                                          &holder, out, err);
    mt_arena_adopt(arena, &holder.arena);
    return rc;
}

bool mt_accessors_equal(const mt_accessor *a, const mt_accessor *b)
{
    if (a->field != b->field || a->path.count != b->path.count)
        return false;
    for (size_t i = 0; i < a->path.count; i++)
        if (!mt_bytes_equal(a->path.steps[i].key, b->path.steps[i].key))
            return false;
    return true;
}
