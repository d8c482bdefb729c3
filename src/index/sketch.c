#include "index/sketch.h"

#include <math.h>
#include <string.h>

#include "base/vectorised.h"
#include "model/type.h"

/* Below this the bookkeeping outweighs the codes. Above it a product of codes could overflow. */
enum { MIN_DIM = 16, MAX_DIM = 32768 };

bool mt_sketch_suits(const mt_field *field)
{
    return mt_type_widens_to_float(field->type) && field->dim >= MIN_DIM && field->dim <= MAX_DIM;
}

/* A zero vector passes for one so short that its norm is lost in every bound's slack. Its codes
 * then give it the right cost under COSINE too. */
static const float ZERO_NORM = 1e-18F;

static bool is_zero(const float *vector, size_t dim)
{
    while (dim && vector[dim - 1] == 0)
        dim--;
    return dim == 0;
}

void mt_sketch_set(mt_sketch_row *row, const float *vector, size_t dim)
{
    *row = (mt_sketch_row){
        .norm = mt_usable_norm(sqrtf(mt_kernels_usable(0)->squared_norm(vector, dim)))};
    if (!isnan(row->norm)) {
        row->rounding = mt_round_row(vector, dim, row->codes);
        return;
    }
    memset(row->codes, 0, mt_code_size(dim));
    row->norm = is_zero(vector, dim) ? ZERO_NORM : NAN;
}

void mt_sketch_set_null(mt_sketch sketch, size_t row)
{
    *mt_sketch_at(sketch, row) = (mt_sketch_row){NAN, .is_null = true};
    memset(mt_sketch_at(sketch, row)->codes, 0, sketch.size);
}

void mt_sketch_fill(mt_sketch sketch, const mt_field *field, size_t first, const mt_column *vectors,
                    size_t skip)
{
    float widened[MAX_DIM];
    for (size_t i = skip, row = first; i < vectors->rows; i++, row++) {
        const uint8_t *stored = mt_column_bytes(vectors, i).data;
        const float *vector = field->type == MT_FLOAT_VECTOR ? (const float *)stored : widened;
        if (vector == widened)
            mt_vector_widen(field->type, stored, field->dim, widened);
        if (mt_column_is_null(vectors, i))
            mt_sketch_set_null(sketch, row);
        else
            mt_sketch_set(mt_sketch_at(sketch, row), vector, field->dim);
    }
}

VECTORISED void mt_sketch_widen(const mt_sketch_row *row, size_t dim, float *restrict out)
{
    float scale = isnan(row->norm) ? NAN : row->rounding.scale;
    const int8_t *restrict codes = row->codes;
    for (size_t i = 0; i < dim; i++)
        out[i] = scale * (float)codes[i];
}

typedef uint32_t four_groups __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (four_groups){__VA_ARGS__})
#endif

/* Four groups of four rows at a time. */
VECTORISED void mt_panel_fill(const int8_t *const *rows, size_t size, uint8_t *panel)
{
    for (size_t row = 0; row < MT_PANEL_ROWS; row += 4) {
        const int8_t *from[] = {rows[row], rows[row + 1], rows[row + 2], rows[row + 3]};
        for (size_t at = 0; at < size; at += sizeof(four_groups)) {
            four_groups in[4];
            for (size_t i = 0; i < 4; i++)
                memcpy(&in[i], from[i] + at, sizeof *in);
            four_groups low[] = {SHUFFLE(in[0], in[1], 0, 4, 1, 5),
                                 SHUFFLE(in[2], in[3], 0, 4, 1, 5)};
            four_groups high[] = {SHUFFLE(in[0], in[1], 2, 6, 3, 7),
                                  SHUFFLE(in[2], in[3], 2, 6, 3, 7)};
            four_groups out[] = {
                SHUFFLE(low[0], low[1], 0, 1, 4, 5), SHUFFLE(low[0], low[1], 2, 3, 6, 7),
                SHUFFLE(high[0], high[1], 0, 1, 4, 5), SHUFFLE(high[0], high[1], 2, 3, 6, 7)};

            for (size_t i = 0; i < 4; i++) {
                out[i] ^= 0x01010101U * MT_CODE_ZERO;
                memcpy(panel + (at + i * MT_CODE_GROUP) * MT_PANEL_ROWS + row * MT_CODE_GROUP,
                       &out[i], sizeof *out);
            }
        }
    }
}
