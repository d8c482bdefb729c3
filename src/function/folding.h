#pragma once

#include "mtable/types.h"

/* One character in ASCII, or itself if it has no such form. */
mt_bytes mt_fold_to_ascii(mt_bytes character);
