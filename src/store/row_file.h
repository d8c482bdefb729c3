/* A cache entry of rows of one width, which are read a few at a time and so take no memory. Each
 * has a checksum of its own. Thread-safe. */
#pragma once

#include "store/cache.h"

typedef struct mt_row_file mt_row_file;

/* These give NULL on a miss, or if the cache has no room or too many files open. */
mt_row_file *mt_row_file_open(mt_cache *cache, mt_digest name, size_t rows, size_t width);
mt_row_file *mt_row_file_create(mt_cache *cache, mt_digest name, size_t rows, size_t width);

/* A failure sticks, and shows at the end. */
void mt_row_file_write(mt_row_file *file, size_t first, const mt_column *rows);

/* Ends the writing. False if the file cannot be read, as when it was not `complete`. */
bool mt_row_file_finish(mt_row_file *file, bool complete);

/* Appends rows. After a failure the column is as it was, and a damaged entry is gone from the
 * cache. */
bool mt_row_file_read(const mt_row_file *file, size_t first, size_t count, mt_column *out);

/* Accepts NULL. */
void mt_row_file_close(mt_row_file *file);
