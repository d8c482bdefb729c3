/* Finds snapshots under a folder or prefix. */
#pragma once

#include "source/source.h"

bool mt_is_metadata_address(const char *address);

/* The addresses of their metadata, sorted. Fails if more than `most_folders` would be listed. */
mt_code mt_snapshots_find(const mt_source_request *request, size_t most_folders, mt_arena *arena,
                          mt_names *out, mt_err *err);

/* The error for an address that is no metadata JSON. It names the snapshots under it. */
mt_code mt_snapshots_suggest(const mt_source_request *request, mt_err *err);
