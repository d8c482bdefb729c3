/* The files that harnesses set up. */
#pragma once

#include "fuzz.h"
#include "store/store.h"

/* Writes a file in a temporary folder, which is removed at exit. The path lasts until the next
 * call. */
const char *fuzz_write_file(const char *name, mt_bytes content);
const char *fuzz_folder(void);

/* A store whose one object has that content. */
mt_store *fuzz_store_of(mt_bytes content, mt_object *object);
