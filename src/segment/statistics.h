/* Rules rows out by the least and greatest value of their row group. */
#pragma once

#include "filter/clues.h"
#include "segment/segment.h"

/* A bit set from malloc with the rows that may fit the clue, or NULL for all. */
uint64_t *mt_statistics_read(const mt_segment *segment, const mt_clue *clue);
