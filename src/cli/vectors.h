/* Files of query vectors. */
#pragma once

#include "base/arena.h"
#include "mtable/mtable.h"

/* Reads .npy, .fvecs, JSON or JSON Lines, and sets the vectors, their type and count. If
 * `filters` is not NULL, it gets each vector's, which ends with a NUL or is empty. */
mt_code mt_vectors_read(const char *path, const mt_field *field, mt_arena *arena, mt_nearest *out,
                        mt_bytes **filters, mt_err *err);

/* The rest is for the readers of each format. */

typedef struct {
    const mt_field *field;
    mt_arena *arena;
    mt_bytes *items, *filters;
    mt_bytes filter; /* For the vectors that are added now. */
    bool takes_filters;
    size_t count;
} mt_vector_list;

mt_code mt_vector_list_add(mt_vector_list *list, mt_bytes vector, mt_err *err);

/* Adds a dense vector: of floats or, for a binary field, of bytes. */
mt_code mt_vector_list_add_numbers(mt_vector_list *list, const double *numbers, size_t count,
                                   mt_err *err);

mt_code mt_vectors_from_npy(mt_bytes content, mt_vector_list *list, mt_err *err);
mt_code mt_vectors_from_json(mt_bytes content, mt_vector_list *list, mt_err *err);
