/* Milvus's filter language: compiled once, then evaluated over batches of columns. */
#pragma once

#include "base/error.h"
#include "model/timestamp.h"

/* NULL is the filter that matches every row, and every call here takes it. */
typedef struct mt_filter mt_filter;

enum {
    MT_FILTER_MAX_BYTES = 128 << 20, /* The text, and the strings of each use of a template. */
    MT_FILTER_MAX_VALUES = 4000000,  /* Constants, lists, names and path steps. */
    MT_FILTER_MAX_TESTS = 250000,
    MT_FILTER_MAX_DEPTH = 256,
    MT_FILTER_MAX_REGEXES = 1000,
    MT_FILTER_MAX_PATTERN_BYTES = 16384,
};

typedef struct {
    const mt_schema *schema; /* Outlives the filter; nothing else needs to. */
    const mt_template *templates;
    size_t template_count;
    const char *timezone; /* For times without an offset; NULL for UTC. */
} mt_filter_scope;

/* Blank text, which matches every row, gives NULL. Errors in the text are MT_EPARAM and name
 * the place. The caller frees *out. */
mt_code mt_filter_compile(mt_bytes text, const mt_filter_scope *scope, mt_filter **out,
                          mt_err *err);
void mt_filter_free(mt_filter *filter);

/* The fields that the filter reads, each once. Returns how many; "1 == 1" reads none. */
size_t mt_filter_fields(const mt_filter *filter, const mt_field *const **fields);

/* True if only rows whose primary key is one of *keys can match, as with "id in [1, 2] and ...".
 * The keys are MT_VALUE_INT or MT_VALUE_TEXT, as the field is. They are distinct, may be
 * none, and live as long as the filter. */
bool mt_filter_keys(const mt_filter *filter, const mt_value **keys, size_t *count);

/* For such a filter: true if every row with one of those keys matches. */
bool mt_filter_is_only_keys(const mt_filter *filter);

/* Thread-safe. columns[i] holds `rows` rows of the filter's i-th field. Clears the bit in
 * `selected` (see base/bitset.h) of each row for which the filter is false or unknown; rows whose
 * bit is already clear need not be looked at. */
mt_code mt_filter_run(const mt_filter *filter, const mt_column *columns, size_t rows,
                      uint64_t *selected, mt_err *err);
