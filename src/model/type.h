/* What each Milvus data type is like. */
#pragma once

#include "mtable/types.h"

/* False for a name that mtable does not know. */
bool mt_type_parse(const char *name, mt_type *out);
bool mt_type_is_known(mt_type type);

static inline bool mt_type_is_integer(mt_type type)
{
    return type >= MT_INT8 && type <= MT_INT64;
}

static inline bool mt_type_is_real(mt_type type)
{
    return type == MT_FLOAT || type == MT_DOUBLE;
}

static inline bool mt_type_is_string(mt_type type)
{
    return type == MT_STRING || type == MT_VARCHAR;
}

static inline bool mt_type_is_text(mt_type type)
{
    return mt_type_is_string(type) || type == MT_TEXT;
}

static inline bool mt_type_is_dense_vector(mt_type type)
{
    return mt_type_is_vector(type) && type != MT_SPARSE_VECTOR;
}

static inline bool mt_type_widens_to_float(mt_type type)
{
    return mt_type_is_dense_vector(type) && type != MT_BINARY_VECTOR;
}

static inline bool mt_int_fits(int64_t value, size_t width)
{
    return width >= 8 || (value >> (8 * width - 1)) == (value < 0 ? -1 : 0);
}

/* The bytes of one value, or 0 where values vary in size. Only dense vectors use dim. */
size_t mt_type_width(mt_type type, size_t dim);

/* Converts count elements of a Float, Float16, BFloat16 or Int8 vector, exactly. */
void mt_vector_widen(mt_type type, const uint8_t *elements, size_t count, float *out);
