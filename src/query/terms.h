/* The fields and paths that rows are grouped or ordered by. A row's values for them make one sort
 * key (model/sort_key.h). */
#pragma once

#include "filter/accessor.h"
#include "mtable/requests.h"
#include "query/hits.h"
#include "query/selection.h"

enum { MT_MAX_TERMS = 32 };

typedef struct {
    const char *name;
    mt_accessor of;
    bool descending, nulls_first;
} mt_term;

/* Starts as {0}. */
typedef struct {
    size_t count;
    mt_term *items;
    const mt_field **fields;
    mt_type json_type; /* As in mt_grouping. */
    bool strict_cast;
} mt_terms;

/* These append. With `scored`, "_score" is a field too. */
mt_code mt_terms_for_groups(mt_names names, const mt_schema *schema, mt_arena *arena, mt_terms *out,
                            mt_err *err);
mt_code mt_terms_for_order(mt_ordering order, const mt_schema *schema, bool scored, mt_arena *arena,
                           mt_terms *out, mt_err *err);

static inline mt_wanted mt_terms_wanted(const mt_terms *terms)
{
    return (mt_wanted){NULL, terms->fields, terms->count};
}

/* Starts as {0}. */
typedef struct {
    mt_buffer key, scratch;
} mt_key_maker;

/* Leaves the row's key in maker->key. `columns` are those of terms->fields. */
mt_code mt_terms_make_key(const mt_terms *terms, const mt_column *columns, size_t row,
                          mt_key_maker *maker, mt_err *err);
void mt_key_maker_free(mt_key_maker *maker);

/* Adds one value to a key, as a term would. */
void mt_term_add_value(bool descending, bool nulls_first, const mt_value *value, mt_buffer *key);

/* The key of each of all hits. Free the column either way. */
mt_code mt_terms_keys_of(const mt_terms *terms, const mt_version *version, const mt_hits *hits,
                         mt_column *out, mt_err *err);

/* The field that holds a grouping term's values in a result. */
mt_field mt_terms_result_field(const mt_terms *terms, size_t term);

/* Appends a grouping key's values to a column for each of those fields. */
mt_code mt_terms_unpack(const mt_terms *terms, mt_bytes key, mt_column *columns, mt_err *err);
