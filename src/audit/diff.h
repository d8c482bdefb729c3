/* The differences between two collections that have been refreshed, and need not be loaded. */
#pragma once

#include "mtable/audit.h"
#include "segment/site.h"

typedef struct {
    const mt_collection_record *record;
    mt_contents contents;
} mt_diff_side;

mt_code mt_diff_sides(mt_site *site, mt_diff_side old, mt_diff_side new,
                      const mt_diff_request *request, mt_err *err);
