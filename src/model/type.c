#include "model/type.h"

#include <string.h>

#include "base/error.h"
#include "base/vectorised.h"

typedef struct {
    const char *name;
    mt_type type;
    unsigned bits; /* Of a value, or of a vector's element; 0 where the size varies. */
} type_info;

static const type_info types[] = {
    {"Bool", MT_BOOL, 8},
    {"Int8", MT_INT8, 8},
    {"Int16", MT_INT16, 16},
    {"Int32", MT_INT32, 32},
    {"Int64", MT_INT64, 64},
    {"Float", MT_FLOAT, 32},
    {"Double", MT_DOUBLE, 64},
    {"String", MT_STRING, 0},
    {"VarChar", MT_VARCHAR, 0},
    {"Array", MT_ARRAY, 0},
    {"JSON", MT_JSON, 0},
    {"Geometry", MT_GEOMETRY, 0},
    {"Text", MT_TEXT, 0},
    {"Timestamptz", MT_TIMESTAMPTZ, 64},
    {"BinaryVector", MT_BINARY_VECTOR, 1},
    {"FloatVector", MT_FLOAT_VECTOR, 32},
    {"Float16Vector", MT_FLOAT16_VECTOR, 16},
    {"BFloat16Vector", MT_BFLOAT16_VECTOR, 16},
    {"SparseFloatVector", MT_SPARSE_VECTOR, 0},
    {"Int8Vector", MT_INT8_VECTOR, 8},
    {"ArrayOfVector", MT_ARRAY_OF_VECTOR, 0},
};

static const type_info *find(mt_type type)
{
    for (size_t i = 0; i < MT_COUNT(types); i++)
        if (types[i].type == type)
            return &types[i];
    return NULL;
}

bool mt_type_parse(const char *name, mt_type *out)
{
    for (size_t i = 0; i < MT_COUNT(types); i++) {
        if (strcmp(types[i].name, name) == 0) {
            *out = types[i].type;
            return true;
        }
    }
    return false;
}

bool mt_type_is_known(mt_type type)
{
    return find(type) != NULL;
}

const char *mt_type_name(mt_type type)
{
    const type_info *info = find(type);
    return info ? info->name : type == MT_NONE ? "None" : "Unknown";
}

bool mt_type_is_vector(mt_type type)
{
    return type >= MT_BINARY_VECTOR && type <= MT_INT8_VECTOR;
}

size_t mt_type_width(mt_type type, size_t dim)
{
    const type_info *info = find(type);
    return info ? (info->bits * (mt_type_is_vector(type) ? dim : 1) + 7) / 8 : 0;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Without branches, so that its loop is vectorised. */
static inline float float_from_half(uint32_t half)
{
    uint32_t magnitude = half & 0x7fff, small;
    float subnormal = (float)(int32_t)magnitude * 0x1p-24F;
    memcpy(&small, &subnormal, sizeof small);
    uint32_t normal = (magnitude << 13) + (magnitude < 0x7c00 ? 112U << 23 : 224U << 23);
    uint32_t is_small = 0 - (uint32_t)(magnitude < 0x0400);
    return float_from_bits((small & is_small) | (normal & ~is_small) | (half & 0x8000) << 16);
}

static uint32_t load16(const uint8_t *elements, size_t i)
{
    uint16_t bits;
    memcpy(&bits, elements + 2 * i, sizeof bits);
    return bits;
}

VECTORISED void mt_vector_widen(mt_type type, const uint8_t *restrict elements, size_t count,
                                float *restrict out)
{
    if (type == MT_FLOAT16_VECTOR) {
        for (size_t i = 0; i < count; i++)
            out[i] = float_from_half(load16(elements, i));
    } else if (type == MT_BFLOAT16_VECTOR) {
        for (size_t i = 0; i < count; i++)
            out[i] = float_from_bits(load16(elements, i) << 16);
    } else if (type == MT_INT8_VECTOR) {
        for (size_t i = 0; i < count; i++)
            out[i] = (int8_t)elements[i];
    } else {
        memcpy(out, elements, count * sizeof *out);
    }
}

float mt_vector_element(mt_type type, const uint8_t *vector, size_t i)
{
    float value;
    mt_vector_widen(type, vector + mt_type_width(type, i), 1, &value);
    return value;
}
