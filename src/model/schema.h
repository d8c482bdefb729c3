/* Looking things up in schemas, and copying them. */
#pragma once

#include "base/arena.h"

enum {
    MT_TIMESTAMP_FIELD_ID = 1,
    MT_FIRST_USER_FIELD_ID = 100,
    /* Fields that only the target has start here, clear of any ID that a source will use. */
    MT_FIRST_TARGET_FIELD_ID = 1000000,
    MT_FIRST_OUTPUT_FIELD_ID,
    MT_MAX_FIELDS = 4096,
    MT_MAX_ARRAY_DEPTH = 8,
    MT_MAX_PAIRS = 512,  /* In one list of properties or parameters. */
    MT_MAX_DIM = 262144, /* Milvus's limit for binary vectors; other types stop at 32,768. */
};

/* Every row's insert time. */
extern const mt_field mt_timestamp_field;
extern const mt_field mt_virtual_key_field;

/* These give NULL if there is no such field. */
const mt_field *mt_schema_field(const mt_schema *schema, const char *name);
const mt_field *mt_schema_field_by_id(const mt_schema *schema, int64_t id);
const mt_field *mt_schema_dynamic_field(const mt_schema *schema);

/* Fails with "field x not exist", and the name that may have been meant. */
void mt_schema_set_lack(const mt_schema *schema, const char *name, mt_err *err);
#define mt_schema_lacks(schema, name, err) \
    (mt_schema_set_lack(schema, name, err), mt_failure_code(err))

/* Its fields, then the members of its structs, with room for one more. NULL when memory runs out.
 */
mt_field *mt_schema_stored_fields(const mt_schema *schema, mt_arena *arena, size_t *count);

static inline bool mt_field_is_virtual_key(const mt_field *field)
{
    return field->primary && field->id == MT_FIRST_TARGET_FIELD_ID;
}

/* True for the virtual key and for the outputs of the collection's own functions. */
static inline bool mt_field_is_own(const mt_field *field)
{
    return field->id >= MT_FIRST_TARGET_FIELD_ID;
}

bool mt_schema_has_own_outputs(const mt_schema *schema);

/* Milvus's rule for the names of databases, collections, aliases, fields and indexes. */
mt_code mt_check_name(const char *kind, const char *name, mt_code code, mt_err *err);

/* Sets field->dim from its type parameters, where its type has a dimension. */
mt_code mt_field_set_dim(mt_field *field, mt_err *err);

/* Fails for types that mtable does not know. */
mt_code mt_field_check_readable(const mt_field *field, mt_err *err);

/* Deep copies. A failure shows in arena->failed. */
mt_schema mt_schema_copy(mt_arena *arena, const mt_schema *schema);

/* Blots out its key, so that no schema holds one. */
mt_function mt_function_copy(mt_arena *arena, const mt_function *function);
