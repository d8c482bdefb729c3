/* Measures how much of a new index a search must look at, by searching for some of its own rows. */
#pragma once

#include "segment/vector_index.h"

/* Sets the share of the index, which is not yet attached. */
mt_code mt_calibrate(mt_version *version, const mt_field *field, mt_bound_index *bound,
                     mt_progress *progress, mt_err *err);
