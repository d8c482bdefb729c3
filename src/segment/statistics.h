/* Rules rows out by the least and greatest value of their row group. */
#pragma once

#include "filter/clues.h"
#include "segment/segment.h"

/* As an mt_clue_reader. */
uint64_t *mt_statistics_read(const mt_segment *segment, const mt_clue *clue);
