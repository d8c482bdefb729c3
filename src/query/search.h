/* Nearest neighbours among the rows of a selection. */
#pragma once

#include "query/probe.h"

/* Appends each query's best hits, best first. The limit is at least 1. */
mt_code mt_probe_nearest(const mt_probe *probe, size_t limit, mt_hits *out, mt_err *err);
