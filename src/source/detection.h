/* The format of a source that the operator named without one. In doubt it is milvus-table, whose
 * errors say what a source should be. */
#pragma once

#include "source/source.h"

/* Reads nothing, and so knows only the metadata files. */
const mt_format *mt_format_by_address(const char *address);

/* Fails only on a folder past the limits, which would be slow to find again. */
mt_code mt_format_by_content(const mt_source_request *request, const mt_format **out, mt_err *err);
