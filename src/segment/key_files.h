/* The files in which a source keeps the statistics of a fragment's keys. */
#pragma once

#include "codec/key_stats.h"
#include "source/source.h"

/* All that its manifest lists. */
mt_names mt_key_files(const mt_fragment *fragment, const mt_field *key);

/* Those of them that together admit every key: the compound file stands for all the others. */
mt_names mt_key_files_needed(mt_names files);

/* Adds the files' filters, which live in the arena. */
mt_code mt_key_files_read(mt_store *store, mt_names files, const mt_field *key, mt_arena *arena,
                          mt_key_stats *stats, mt_err *err);
