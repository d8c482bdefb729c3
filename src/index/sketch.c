#include "index/sketch.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/vectorised.h"
#include "model/type.h"

/* Below this the bookkeeping outweighs the codes. Above it a product of codes could overflow. */
enum { MIN_DIM = 16, MAX_DIM = 32768, LANES = 16 };

static size_t whole_panels(size_t rows)
{
    return (rows + MT_PANEL_ROWS - 1) / MT_PANEL_ROWS * MT_PANEL_ROWS;
}

size_t mt_sketch_size(const mt_field *field, size_t rows)
{
    if (!mt_type_widens_to_float(field->type) || field->dim < MIN_DIM || field->dim > MAX_DIM ||
        !mt_kernels_usable(0)->coded_dots)
        return 0;
    return whole_panels(rows) * (mt_code_groups(field->dim) * MT_CODE_GROUP + 3 * sizeof(float));
}

bool mt_sketch_init(mt_sketch *sketch, const mt_field *field, size_t rows)
{
    size_t size = mt_sketch_size(field, rows), padded = whole_panels(rows);
    size_t row_size = mt_code_groups(field->dim) * MT_CODE_GROUP;
    *sketch = (mt_sketch){.codes = size ? mt_alloc_aligned(size) : NULL};
    if (!sketch->codes)
        return size == 0;
    sketch->norms = (float *)(sketch->codes + padded * row_size);
    sketch->scales = sketch->norms + padded;
    sketch->errors = sketch->scales + padded;
    /* A scan reads the last panel whole. */
    memset(sketch->codes + (padded - MT_PANEL_ROWS) * row_size, 0,
           MT_PANEL_ROWS * row_size + 3 * padded * sizeof(float));
    return true;
}

void mt_sketch_free(mt_sketch *sketch)
{
    free(sketch->codes);
    *sketch = (mt_sketch){0};
}

mt_sketch mt_sketch_slice(const mt_sketch *sketch, size_t dim, size_t first)
{
    if (!sketch->codes)
        return *sketch;
    return (mt_sketch){sketch->codes + first * mt_code_groups(dim) * MT_CODE_GROUP,
                       sketch->norms + first, sketch->scales + first, sketch->errors + first};
}

/* Adding and taking away this much leaves the nearest integer. */
static inline float nearest(float value)
{
    return value + 0x1.8p23F - 0x1.8p23F;
}

VECTORISED float mt_sketch_round(const float *restrict vector, size_t dim, int range,
                                 int8_t *restrict codes, float *error)
{
    int32_t largest_bits = 0; /* Magnitudes order as their bits do, and integers vectorise. */
    for (size_t i = 0; i < dim; i++) {
        int32_t bits;
        memcpy(&bits, &vector[i], sizeof bits);
        largest_bits = MT_MAX(largest_bits, bits & INT32_MAX);
    }
    float largest, lost[LANES] = {0}, total = 0;
    memcpy(&largest, &largest_bits, sizeof largest);
    float scale = largest / (float)range, inverse = (float)range / largest;
    for (size_t i = 0; i < dim; i++)
        codes[i] = (int8_t)(int32_t)nearest(vector[i] * inverse);
    for (size_t i = dim; i % MT_CODE_GROUP; i++)
        codes[i] = 0;

    size_t whole = dim / LANES * LANES;
    for (size_t i = 0; i < whole; i += LANES) {
#pragma GCC unroll 1 /* Unrolled, it is no longer seen as one vector. */
        for (size_t lane = 0; lane < LANES; lane++) {
            float difference = vector[i + lane] - scale * nearest(vector[i + lane] * inverse);
            lost[lane] += difference * difference;
        }
    }
    for (size_t i = whole; i < dim; i++)
        total += (vector[i] - scale * (float)codes[i]) * (vector[i] - scale * (float)codes[i]);
    for (size_t lane = 0; lane < LANES; lane++)
        total += lost[lane];
    *error = sqrtf(total);
    return scale;
}

void mt_sketch_fill(const mt_sketch *sketch, const mt_field *field, size_t first,
                    const mt_column *vectors)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    size_t dim = field->dim, groups = mt_code_groups(dim);
    uint32_t codes[MAX_DIM / MT_CODE_GROUP];
    float widened[MAX_DIM];
    for (size_t i = 0, row = first; sketch->codes && i < vectors->rows; i++, row++) {
        const uint8_t *stored = mt_column_bytes(vectors, i).data;
        const float *vector = field->type == MT_FLOAT_VECTOR ? (const float *)stored : widened;
        if (vector == widened)
            mt_vector_widen(field->type, stored, dim, widened);
        if (isnan(sketch->norms[row] = mt_usable_norm(sqrtf(kernels->squared_norm(vector, dim)))))
            memset(codes, 0, groups * sizeof *codes);
        else
            sketch->scales[row] =
                mt_sketch_round(vector, dim, INT8_MAX, (int8_t *)codes, &sketch->errors[row]);
        uint32_t *out =
            (uint32_t *)sketch->codes + (row - row % MT_PANEL_ROWS) * groups + row % MT_PANEL_ROWS;
        for (size_t group = 0; group < groups; group++)
            out[group * MT_PANEL_ROWS] = codes[group] ^ 0x01010101U * MT_CODE_ZERO;
    }
}
