/* A sketch of a column of dense vectors: each row rounded to 8-bit codes, and how much that changed
 * it. A scan reads the sketch, a quarter of the bytes of floats, to rule rows out. */
#pragma once

#include "index/kernels.h"
#include "mtable/types.h"

/* Rows come in panels of MT_PANEL_ROWS. A panel's codes hold the first MT_CODE_GROUP dimensions of
 * each of its rows, then the next ones, and so on. Row r is about scales[r] * (code - 128). */
typedef struct {
    uint8_t *codes; /* NULL if there is no sketch. */
    float *norms;   /* NaN where the row is too large or too small for any bound to hold. */
    float *scales;
    float *errors; /* The norm of the difference between a row and what its codes say. */
} mt_sketch;

enum { MT_CODE_ZERO = 128 };

static inline size_t mt_code_groups(size_t dim)
{
    return (dim + MT_CODE_GROUP - 1) / MT_CODE_GROUP;
}

/* The memory that a sketch of the field takes; 0 if it would not speed a scan up here. */
size_t mt_sketch_size(const mt_field *field, size_t rows);

/* Leaves codes NULL where the size is 0. False when memory runs out. */
bool mt_sketch_init(mt_sketch *sketch, const mt_field *field, size_t rows);
void mt_sketch_free(mt_sketch *sketch);

/* Fills in the rows from `first`. Threads may fill different rows. */
void mt_sketch_fill(const mt_sketch *sketch, const mt_field *field, size_t first,
                    const mt_column *vectors);

/* The rows from `first`, which starts a panel. */
mt_sketch mt_sketch_slice(const mt_sketch *sketch, size_t dim, size_t first);

/* Rounds a vector to codes from -range to range, padded with zeros to whole groups. Returns their
 * scale, and sets the norm of what was lost. The vector's norm must be usable. */
float mt_sketch_round(const float *vector, size_t dim, int range, int8_t *codes, float *error);

/* Outside this range products may overflow or vanish. NaN makes every bound NaN, which rules
 * nothing out. */
static inline float mt_usable_norm(double norm)
{
    return norm > 1e-15 && norm < 1e15 ? (float)norm : __builtin_nanf("");
}
