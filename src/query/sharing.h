/* An exact scan is bound by memory, so several queries cost little more than one. Searches that
 * arrive while one runs wait for it, and then go through the rows together. */
#pragma once

#include "query/search.h"

/* As mt_probe_nearest, and with the same hits. */
mt_code mt_probe_nearest_shared(const mt_probe *probe, size_t limit, mt_hits *out, mt_err *err);
