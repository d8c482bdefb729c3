/* Writes the files of a plan: a manifest for each new or updated segment, delete logs and function
 * outputs. Column data is never copied. Nothing refers to these files until the plan is published.
 */
#pragma once

#include "base/progress.h"
#include "refresh/plan.h"
#include "segment/site.h"

typedef struct {
    const mt_site *site;
    const mt_collection_record *collection; /* As it will be. */
    const mt_source *source;
    const mt_plan *plan;
    mt_progress *progress;
    mt_store *store;
    /* Open the new footers and delete logs, so that damage fails the refresh. Pointless if a load
     * follows. */
    bool check_files;
} mt_build;

mt_code mt_build_run(const mt_build *build, mt_err *err);
