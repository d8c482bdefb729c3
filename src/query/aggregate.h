/* Aggregates over the rows of a selection, for each group or for all of them. */
#pragma once

#include "query/tally.h"
#include "query/terms.h"

typedef struct {
    mt_terms groups;
    mt_terms order; /* Each is one of the groups. Those come next, ascending with nulls last. */
    const mt_aggregate *aggregates;
    size_t aggregate_count;
    size_t offset, limit;
} mt_summary;

/* Appends a row for each group: to a column for each of mt_terms_result_field, then for each
 * aggregate. Without terms to group by there is one row. */
mt_code mt_summarise(const mt_selection *selection, const mt_summary *summary, mt_column *out,
                     mt_err *err);
