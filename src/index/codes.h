/* Rounding vectors to integer codes. A vector's norm must be usable, or its codes are zeros. */
#pragma once

#include "base/arena.h"
#include "index/kernels.h"

/* A vector is about `scale` times its codes. */
typedef struct {
    float scale;
    float error; /* The norm of the difference. */
} mt_rounding;

/* Outside this range products may overflow or vanish. NaN makes every bound NaN, which rules
 * nothing out. */
static inline float mt_usable_norm(double norm)
{
    return norm > 1e-15 && norm < 1e15 ? (float)norm : __builtin_nanf("");
}

static inline size_t mt_code_size(size_t dim)
{
    return (dim + MT_CODE_RUN - 1) / MT_CODE_RUN * MT_CODE_RUN;
}

/* Each writes mt_code_size codes. */
mt_rounding mt_round_row(const float *vector, size_t dim, int8_t *codes);

/* For row_dots. */
mt_rounding mt_round_wide(const float *vector, size_t dim, int16_t *codes);

/* Vectors for panel_dots. */
typedef struct {
    size_t size;
    int8_t *codes;
    int32_t *starts;
    mt_rounding *roundings;
} mt_narrow;

/* All are zero at first. A failure shows in the arena. */
mt_narrow mt_narrow_new(size_t count, size_t dim, mt_arena *arena);
void mt_narrow_set(const mt_narrow *narrow, size_t index, const mt_kernels *kernels,
                   const float *vector, size_t dim);

static inline mt_narrow mt_narrow_from(mt_narrow narrow, size_t first)
{
    return (mt_narrow){narrow.size, narrow.codes + first * narrow.size,
                       narrow.starts + first * (narrow.size / MT_CODE_RUN + 1),
                       narrow.roundings + first};
}

static inline mt_narrow_codes mt_narrow_first(mt_narrow narrow, size_t count)
{
    return (mt_narrow_codes){narrow.codes, narrow.starts, count, narrow.size};
}

/* What panel_dots gives for a row of zeros. */
static inline int32_t mt_narrow_offset(mt_narrow narrow, size_t index)
{
    return narrow.starts[(index + 1) * (narrow.size / MT_CODE_RUN + 1) - 1];
}
