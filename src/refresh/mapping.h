/* How a collection's fields map to its source's. */
#pragma once

#include "source/source.h"

#define MT_ALLOW_ADDED_FIELDS "mtable.allow_added_fields"

typedef struct {
    const mt_source *source;
    mt_binding binding;
    const char *timezone; /* The collection's; may be NULL. */
} mt_mapping_target;

/* Checks what needs no source: names, mappings, and features that external collections lack. */
mt_code mt_mapping_check_declared(const mt_schema *declared, mt_err *err);

/* Gives the collection's schema: the declared fields, checked against the source's and with their
 * IDs, after a virtual key if none of them is the key. Its functions are yet to be added. */
mt_code mt_mapping_bind(const mt_schema *declared, const mt_mapping_target *target, mt_arena *arena,
                        mt_schema *out, mt_err *err);

/* The bound schema with one more field. */
mt_code mt_mapping_add_field(const mt_schema *schema, const mt_field *field,
                             const mt_mapping_target *target, mt_arena *arena, mt_schema *out,
                             mt_err *err);

/* A mirror's schema: the source's, borrowed, with any namespaces read as one. */
mt_schema mt_mapping_mirror(const mt_schema *source);

/* Fails, naming the difference, unless the new source has the fields and field IDs of the old. */
mt_code mt_mapping_check_same_source(const mt_schema *before, const mt_schema *after,
                                     bool may_gain_fields, mt_err *err);
