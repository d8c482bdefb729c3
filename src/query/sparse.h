/* Searches sparse vectors: through a segment's inverted index, or else through its vectors. */
#pragma once

#include "query/probe.h"

/* Adds each query's best to its collector. */
mt_code mt_search_sparse(const mt_probe *probe, mt_collector *best, mt_err *err);
