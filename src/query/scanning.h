/* Exact search over the vectors themselves. */
#pragma once

#include "query/probe.h"

/* Adds to each query's collector. */
mt_code mt_scan_selection(const mt_probe *probe, const mt_selection *selection, mt_collector *best,
                          mt_err *err);
