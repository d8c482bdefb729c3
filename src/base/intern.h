/* Numbers distinct byte strings from 0, in the order of their first mention. A table starts as {0}.
 * Running out of memory sticks in `failed`. */
#pragma once

#include "base/buffer.h"

typedef struct {
    mt_buffer bytes, ends;
    uint64_t *slots;
    size_t count, capacity;
    bool failed;
} mt_intern;

/* The string's number, which is the count before the call if it is new. SIZE_MAX after a failure.
 */
size_t mt_intern_add(mt_intern *table, mt_bytes string);

/* SIZE_MAX if it is absent. */
size_t mt_intern_find(const mt_intern *table, mt_bytes string);

/* Borrowed until the next addition. */
mt_bytes mt_intern_at(const mt_intern *table, size_t number);

/* The numbers by ascending string, for the caller to free. NULL when memory runs out. */
uint32_t *mt_intern_sorted(const mt_intern *table);
void mt_intern_free(mt_intern *table);
