/* Describes each snapshot under a folder or prefix, from its metadata and descriptors. */
#pragma once

#include "source/source.h"

mt_code mt_snapshots_describe(const mt_source_request *request, bool with_rows, mt_arena *arena,
                              mt_snapshot_list *out, mt_err *err);
