/* A result is a list of rows of one version. Their fields are read a batch at a time. */
#pragma once

#include "engine/engine.h"
#include "filter/filter.h"

struct mt_result {
    mt_result_info info;
    mt_arena arena;
    mt_version *version;
    const mt_zone *zone;
    mt_buffer hits;
    size_t next_row;
    /* The fields to fetch, which are the result's and then the key, and a column for each. */
    const mt_field *fetched;
    mt_column *columns;
};

/* Takes over the version. Resolves the names of the fields to return. */
mt_code mt_result_open(mt_version *version, mt_names fields, bool with_key, const char *timezone,
                       mt_result **out, mt_err *err);
