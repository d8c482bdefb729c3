/* Which of a fragment's rows the source collection would have served. Loading a real-key segment
 * and translating deletes for a virtual-key one both judge by this. */
#pragma once

#include "segment/deletes.h"
#include "segment/resolver.h"

typedef struct {
    mt_resolver *resolver;
    mt_row_rules rules;
    const mt_field *ttl_field;
    mt_deletes own;           /* From the fragment's own logs. */
    const mt_deletes *shared; /* From overlays, of which those in `scope` apply. */
    const uint64_t *scope;
} mt_visibility;

/* Reads the logs of the fragment that lie in the source. Close it even after a failure. */
mt_code mt_visibility_open(mt_visibility *visibility, mt_store *sources,
                           const mt_fragment *fragment, const mt_schema *source_schema,
                           bool for_ranges, mt_err *err);
void mt_visibility_close(mt_visibility *visibility);

/* Clears the bits of hidden rows among `count` rows from `first`; the columns and `live` hold just
 * those rows. `keys` may be NULL if no delete can match them. `timestamps` may be NULL if the
 * fragment has a commit time, or if there are no keys and no collection TTL. */
mt_code mt_visibility_judge(const mt_visibility *visibility, size_t first, size_t count,
                            const mt_column *keys, const mt_column *timestamps, uint64_t *live,
                            mt_err *err);
