/* NumPy's .npy: a header that is a Python dict, then the array's bytes. */
#include <stdlib.h>

#include "base/cursor.h"
#include "base/text.h"
#include "cli/vectors.h"

typedef struct {
    char kind; /* f, i or u */
    size_t width;
    bool big_endian, by_column;
    size_t rows, columns;
} array_layout;

/* What follows 'key': in the header; empty if it is not there. */
static const char *member(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static mt_code read_type(const char *type, array_layout *out, mt_err *err)
{
    bool known = *type && strchr("<>|=", type[0]) && type[1] && strchr("fiu", type[1]) && type[2] &&
                 strchr(type[1] == 'f' ? "248" : "1248", type[2]) &&
                 (type[3] == '\'' || type[3] == '"');
    if (!known)
        return mt_fail(err, MT_EPARAM, "its dtype, %.*s, is not a plain float or integer",
                       (int)strcspn(type, "'\""), type);
    out->big_endian = type[0] == '>';
    out->kind = type[1];
    out->width = (size_t)(type[2] - '0');
    return MT_OK;
}

static mt_code read_shape(const char *shape, array_layout *out, mt_err *err)
{
    size_t sizes[3] = {1, 0, 0}, axes = 0;
    const char *next = shape + (*shape == '(');
    for (char *end; axes < 2 && *next >= '0' && *next <= '9'; next = end + strspn(end, "L, "))
        sizes[++axes] = strtoull(next, &end, 10);
    if (axes == 0 || *next != ')')
        return mt_fail(err, MT_EPARAM,
                       "its shape, %.*s), is not that of a vector or of a list of them",
                       (int)strcspn(shape, ")"), shape);
    out->rows = sizes[axes - 1];
    out->columns = sizes[axes];
    return MT_OK;
}

static double element(const array_layout *layout, const uint8_t *at)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < layout->width; i++)
        bits |= (uint64_t)at[layout->big_endian ? layout->width - 1 - i : i] << 8 * i;
    size_t unused = (64 - 8 * layout->width) % 64;
    if (layout->kind != 'f')
        return layout->kind == 'u' ? (double)bits : (double)((int64_t)(bits << unused) >> unused);
    if (layout->width < sizeof(double))
        return mt_vector_element(layout->width == 2 ? MT_FLOAT16_VECTOR : MT_FLOAT_VECTOR,
                                 (const uint8_t *)&bits, 0);
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

mt_code mt_vectors_from_npy(mt_bytes content, mt_vector_list *list, mt_err *err)
{
    mt_cursor in = mt_cursor_over(content);
    mt_take(&in, 6);
    bool first_version = (mt_take_uint(&in, 2) & 0xff) == 1;
    const char *header =
        mt_arena_text(list->arena, mt_take_bytes(&in, mt_take_uint(&in, first_version ? 2 : 4)));
    if (!header)
        return mt_out_of_memory(err);
    if (in.bad)
        return mt_fail(err, MT_ECORRUPT, "truncated in its header");
    array_layout layout = {.by_column = mt_starts_with(member(header, "fortran_order"), "True")};
    MT_TRY(read_type(member(header, "descr"), &layout, err));
    MT_TRY(read_shape(member(header, "shape"), &layout, err));
    size_t size;
    if (__builtin_mul_overflow(layout.rows, layout.columns, &size) ||
        __builtin_mul_overflow(size, layout.width, &size) || size != in.left)
        return mt_fail(err, MT_ECORRUPT,
                       "truncated or garbled: its %zu bytes of data are not %zu by %zu values",
                       in.left, layout.rows, layout.columns);
    if (size == 0)
        return MT_OK;

    double *numbers = MT_NEW(list->arena, double, layout.columns);
    if (!numbers)
        return mt_out_of_memory(err);
    for (size_t row = 0; row < layout.rows; row++) {
        for (size_t i = 0; i < layout.columns; i++)
            numbers[i] = element(
                &layout, in.next + layout.width * (layout.by_column ? i * layout.rows + row
                                                                    : row * layout.columns + i));
        MT_TRY(mt_vector_list_add_numbers(list, numbers, layout.columns, err));
    }
    return MT_OK;
}
