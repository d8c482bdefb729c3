#include "codec/scalar_array.h"

#include "base/cursor.h"
#include "model/column.h"
#include "model/type.h"

enum { VARINT = 0, FIXED64 = 1, COUNTED = 2, FIXED32 = 5, VALUES_FIELD = 1 };

static uint64_t holder_field(mt_type type)
{
    switch (type) {
    case MT_BOOL: return 1;
    case MT_INT64: return 3;
    case MT_FLOAT: return 4;
    case MT_DOUBLE: return 5;
    default: return mt_type_is_integer(type) ? 2 : 6;
    }
}

static bool add_element(mt_cursor *in, mt_type type, mt_column *elements)
{
    if (elements->layout == MT_LAYOUT_BYTES || mt_type_is_real(type)) {
        mt_bytes value = mt_take_bytes(in, elements->width ? elements->width : mt_take_varint(in));
        return in->bad || mt_column_add(elements, value);
    }
    int64_t value = (int64_t)mt_take_varint(in);
    in->bad |= !mt_int_fits(value, elements->width);
    return mt_column_add_int(elements, type == MT_BOOL ? value != 0 : value);
}

mt_code mt_scalar_array_decode(mt_bytes message, mt_type element_type, mt_column *elements,
                               mt_err *err)
{
    if (message.size == 0)
        return MT_OK;
    mt_cursor outer = mt_cursor_over(message);
    uint64_t holder = mt_take_varint(&outer);
    outer.bad |= holder != (holder_field(element_type) << 3 | COUNTED);
    mt_cursor in = mt_cursor_over(mt_take_bytes(&outer, mt_take_varint(&outer)));
    uint64_t own_wire = !elements->width            ? COUNTED
                        : element_type == MT_FLOAT  ? FIXED32
                        : element_type == MT_DOUBLE ? FIXED64
                                                    : VARINT;
    bool added = true;
    while (added && in.left && !in.bad) {
        uint64_t tag = mt_take_varint(&in);
        if (tag == (VALUES_FIELD << 3 | own_wire)) {
            added = add_element(&in, element_type, elements);
            continue;
        }
        in.bad |= tag != (VALUES_FIELD << 3 | COUNTED);
        mt_cursor packed = mt_cursor_over(mt_take_bytes(&in, mt_take_varint(&in)));
        while (added && packed.left && !packed.bad)
            added = add_element(&packed, element_type, elements);
        in.bad |= packed.bad;
    }
    if (!added)
        return mt_out_of_memory(err);
    if (outer.bad || outer.left || in.bad)
        return mt_fail(err, MT_ECORRUPT, "a value is no array of %s", mt_type_name(element_type));
    return MT_OK;
}
