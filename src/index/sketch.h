/* A sketch of a column of dense vectors: each row rounded to 8-bit codes, and how much that changed
 * it. A search reads the sketch, a quarter of the bytes of floats, to rule rows out. */
#pragma once

#include "index/codes.h"

typedef struct {
    float norm; /* NaN where the row is too large or too small for any bound to hold. */
    mt_rounding rounding;
    uint32_t is_null;
    int8_t codes[];
} mt_sketch_row;

typedef struct {
    uint8_t *rows; /* NULL if there is no sketch. */
    size_t size;   /* The codes in a row. */
} mt_sketch;

static inline size_t mt_sketch_row_size(size_t dim)
{
    return sizeof(mt_sketch_row) + mt_code_size(dim);
}

static inline mt_sketch_row *mt_sketch_at(mt_sketch sketch, size_t row)
{
    return (mt_sketch_row *)(sketch.rows + row * (sizeof(mt_sketch_row) + sketch.size));
}

static inline const mt_sketch_row *mt_sketch_row_of(const int8_t *codes)
{
    return (const mt_sketch_row *)codes - 1;
}

/* False if a sketch would not speed a search up. */
bool mt_sketch_suits(const mt_field *field);

void mt_sketch_set(mt_sketch_row *row, const float *vector, size_t dim);

/* Fills in the rows from `first` with the vectors from `skip`. Threads may fill different rows. */
void mt_sketch_fill(mt_sketch sketch, const mt_field *field, size_t first, const mt_column *vectors,
                    size_t skip);
void mt_sketch_set_null(mt_sketch sketch, size_t row);

/* The vector that the codes stand for; NaN where they stand for none. */
void mt_sketch_widen(const mt_sketch_row *row, size_t dim, float *out);

/* Lays MT_PANEL_ROWS rows of codes out as a panel: the first MT_CODE_GROUP codes of each row, then
 * the next ones, and so on, each with MT_CODE_ZERO added. */
void mt_panel_fill(const int8_t *const *rows, size_t size, uint8_t *panel);
