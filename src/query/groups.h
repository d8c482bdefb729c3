/* Searches whose hits come in groups. */
#pragma once

#include "query/search.h"
#include "query/terms.h"

typedef struct {
    const mt_terms *terms;
    size_t limit; /* Of groups, */
    size_t size;  /* and of the hits in each. */
} mt_group_rule;

/* Appends, for each query, the best hits of the groups that have the best hit; best first. Of a
 * key it takes the best copy whose group has room. */
mt_code mt_probe_groups(const mt_probe *probe, mt_group_rule rule, mt_hits *out, mt_err *err);

/* Takes hits that are best first. Brings those of a group together, ranks the groups by the scorer,
 * and keeps the rule's limit of them from `offset`. */
mt_code mt_hits_group(const mt_version *version, mt_group_rule rule, mt_merge scorer, size_t offset,
                      mt_hits *hits, mt_err *err);
