/* From what a search looks for to checked queries and bounds. */
#pragma once

#include "engine/read.h"
#include "query/search.h"

/* Fills in all of *out but its selection, in the reading's scratch. */
mt_code mt_probe_prepare(mt_reading *reading, const mt_nearest *nearest, mt_probe *out,
                         mt_err *err);
