/* A collection's own files in the data directory:
 *
 *   collections/<collection>/<segment>/_metadata/manifest-<version>.avro
 *   collections/<collection>/<segment>/_delta/<log>   hidden virtual keys
 *   collections/<collection>/<segment>/_data/<field>_<part>.parquet   function outputs
 *   collections/<collection>/_delta/<log>             copies of overlays
 *
 * In a manifest, absolute paths name the source's files and relative ones name ours. */
#pragma once

#include "catalog/records.h"
#include "segment/site.h"
#include "source/source.h"

#define MT_COLLECTIONS_FOLDER "collections"

/* These give NULL when memory runs out. A segment ID of 0 means the collection's shared logs. */
const char *mt_collection_folder(mt_arena *arena, int64_t collection_id);
const char *mt_segment_folder(mt_arena *arena, int64_t collection_id, int64_t segment_id);
const char *mt_output_address(mt_arena *arena, int64_t collection_id, int64_t segment_id,
                              int64_t field_id, size_t part);
const char *mt_manifest_address(mt_arena *arena, int64_t collection_id,
                                const mt_segment_record *segment);
const char *mt_own_log_address(mt_arena *arena, int64_t collection_id, int64_t segment_id,
                               int64_t log_id);

/* Takes an address from mt_own_log_address, NULL included. */
mt_code mt_own_log_find(const mt_site *site, const char *address, mt_arena *arena,
                        mt_delete_log *out, mt_err *err);

/* The fragment's delete logs have absolute addresses or come from mt_own_log_address. Its overlays
 * are ignored: they must be among those logs by now. */
mt_code mt_segment_manifest_write(const mt_site *site, int64_t collection_id,
                                  const mt_segment_record *segment, const mt_fragment *fragment,
                                  mt_err *err);
mt_code mt_segment_manifest_read(const mt_site *site, int64_t collection_id,
                                 const mt_segment_record *segment, mt_arena *arena,
                                 mt_fragment *out, mt_err *err);

/* True for the names that these functions give, and for their folders with a final slash. */
bool mt_is_own_address(const char *address);

/* For one of those: the segment whose function outputs it names, or 0. */
int64_t mt_output_owner(const char *address);
