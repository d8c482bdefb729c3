#include "index/ivf/encode.h"

#include <math.h>
#include <string.h>

#include "base/vectorised.h"

enum { LANES = 16 };

/* Estimates take what lies outside the subspace for noise. It is more than that in a row that has
 * so many times the usual amount, unless that is still as good as nothing beside the rest. */
static const float UNUSUAL = 3, NEGLIGIBLE = 0.02F;

typedef struct {
    const mt_quantiser *quantiser;
    float *vectors, *points, *spare;
    uint8_t *levels;
    mt_narrow narrow;
    mt_remainder remainders[MT_QUERY_BLOCK];
    uint16_t lists[MT_QUERY_BLOCK];
} encoder;

static void pack(const uint8_t *levels, const mt_quantiser_shape *shape, uint8_t *code)
{
    size_t size = mt_quantiser_code_size(shape);
    for (size_t i = 0; shape->bits == 4 && i < size; i++)
        code[i] = (uint8_t)(levels[2 * i] | levels[2 * i + 1] << 4);
    for (size_t i = 0; shape->bits == 2 && i < size; i++)
        code[i] = (uint8_t)(levels[4 * i] | levels[4 * i + 1] << 2 | levels[4 * i + 2] << 4 |
                            levels[4 * i + 3] << 6);
    for (size_t i = 0; shape->bits == 1 && i < size; i++) {
        uint64_t eight;
        memcpy(&eight, levels + 8 * i, sizeof eight);
        code[i] = (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56);
    }
}

VECTORISED static void encode_point(const encoder *e, float *restrict point, size_t list,
                                    mt_remainder remainder, mt_record *out)
{
    size_t width = e->quantiser->shape->width;
    const mt_sketch_row *centroid = mt_sketch_at(e->quantiser->centroids, list);
    const int8_t *restrict centre = centroid->codes;
    uint8_t *restrict codes = e->levels;
    mt_levels levels = mt_quantiser_levels(e->quantiser->shape);
    float scale = centroid->rounding.scale;
    for (size_t k = 0; k < width; k++)
        point[k] -= scale * (float)centre[k];
    float squared = mt_kernels_usable(0)->squared_norm(point, width);
    float steps = squared > 1e-30F ? sqrtf((float)width / squared) / levels.step : 0;
    int32_t top = (int32_t)(2 * levels.middle);
    float along[LANES] = {0}, central[LANES] = {0}, product = 0, with_centre = 0;
    for (size_t k = 0; k < width; k += LANES) {
#pragma GCC unroll 1 /* Unrolled, it is no longer seen as one vector. */
        for (size_t lane = 0; lane < LANES; lane++) {
            int32_t code = (int32_t)(point[k + lane] * steps + levels.middle + 0.5F);
            code = MT_MAX(MT_MIN(code, top), 0);
            codes[k + lane] = (uint8_t)code;
            along[lane] += ((float)code - levels.middle) * point[k + lane];
            central[lane] += ((float)code - levels.middle) * (float)centre[k + lane];
        }
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        product += along[lane] * levels.step;
        with_centre += central[lane] * levels.step * scale;
    }
    out->list = (uint32_t)list;
    out->factor = steps && product > 0 ? 2 * squared / product : 0;
    out->term = squared + out->factor * with_centre + remainder.outside - remainder.squared_norm;
    pack(codes, e->quantiser->shape, out->code);

    uint32_t strays = e->quantiser->shape->list_count;
    if (!isfinite(out->term))
        *out = (mt_record){-INFINITY, 0, strays};
    else if (remainder.outside > UNUSUAL * e->quantiser->shape->outside + NEGLIGIBLE * squared)
        *out = (mt_record){remainder.outside - remainder.squared_norm, sqrtf(remainder.outside),
                           strays};
}

static void encode_block(encoder *e, const mt_assigner *assigner, size_t count, uint8_t *records)
{
    const mt_quantiser_shape *shape = e->quantiser->shape;
    size_t width = shape->width;
    mt_quantiser_project(e->quantiser, e->vectors, count, e->points, e->remainders, e->spare);
    mt_points_narrow(e->points, count, width, &e->narrow);
    mt_assign(assigner, e->narrow, count, e->lists);
    for (size_t i = 0; i < count; i++) {
        mt_record *record = (mt_record *)(records + i * mt_record_size(shape));
        encode_point(e, e->points + i * width, e->lists[i], e->remainders[i], record);
    }
}

mt_code mt_encode(const mt_quantiser *quantiser, const mt_assigner *assigner, mt_sketch sketch,
                  size_t rows, uint8_t *records, mt_err *err)
{
    const mt_quantiser_shape *shape = quantiser->shape;
    size_t block = MT_MIN(mt_query_block(shape->dim * sizeof(float)), rows),
           size = mt_record_size(shape);
    mt_arena arena = {0};
    encoder e = {quantiser,
                 MT_NEW(&arena, float, block * shape->dim),
                 MT_NEW(&arena, float, block * shape->width),
                 MT_NEW(&arena, float, shape->width),
                 MT_NEW(&arena, uint8_t, shape->width),
                 .narrow = mt_narrow_new(block, shape->width, &arena)};
    mt_code rc = mt_arena_check(&arena, err);
    for (size_t first = 0; !rc && first < rows; first += block) {
        size_t count = MT_MIN(block, rows - first);
        for (size_t i = 0; i < count; i++)
            mt_sketch_widen(mt_sketch_at(sketch, first + i), shape->dim,
                            e.vectors + i * shape->dim);
        encode_block(&e, assigner, count, records + first * size);
    }
    for (size_t row = 0; !rc && row < rows; row++)
        if (mt_sketch_at(sketch, row)->is_null)
            ((mt_record *)(records + row * size))->list = MT_NO_LIST;
    mt_arena_release(&arena);
    return rc;
}
