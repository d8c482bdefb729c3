/* The approximate index of one vector field: an inverted file over some segments, its members. It
 * does not depend on deletes, so versions share it, each through a binding of its own. */
#pragma once

#include "index/ivf/lists.h"
#include "segment/lineage.h"
#include "segment/version.h"

/* Immutable once it is attached. */
typedef struct {
    atomic_size_t references;
    mt_site *site;
    size_t charged;
    mt_arena arena;
    int64_t field_id;
    mt_metric metric;
    mt_blob learnt; /* The quantiser's bytes. */
    mt_quantiser quantiser;
    mt_assigner centroids;
    float *list_terms;
    mt_lists lists;
    int64_t *member_ids; /* Of the segments, ascending. */
    mt_lineage lineage;
    /* The share of the rows that a search for ten hits must look at, as measured. At 1 the index is
     * of no use. */
    float share;
} mt_vector_index;

#define MT_NO_SEGMENT UINT32_MAX

typedef struct mt_bound_index {
    atomic_size_t references;
    struct mt_bound_index *next;
    mt_vector_index *index;
    mt_arena arena;
    uint32_t *segments;   /* Each member's place in the version, or MT_NO_SEGMENT. */
    uint64_t stored_rows; /* In those that have one. */
    mt_list_rows live;
} mt_bound_index;

/* Both accept NULL. */
void mt_vector_index_release(mt_vector_index *index);
void mt_bound_index_release(mt_bound_index *bound);

/* Shares the index. NULL when memory runs out. */
mt_bound_index *mt_vector_index_bind(mt_vector_index *index, const mt_version *version);

/* Shares the binding, which takes the place of any other for its field. */
void mt_version_attach_vector_index(mt_version *version, mt_bound_index *bound);

/* NULL if it has none; else release it. */
mt_bound_index *mt_version_vector_index(const mt_version *version, const mt_field *field);

/* Attaches those of the previous version's indexes that have a member in this one. */
void mt_version_inherit_vector_indexes(mt_version *version, const mt_version *previous);

/* Lets go of those of all other fields. */
void mt_version_retain_vector_indexes(mt_version *version, const int64_t *field_ids, size_t count);
