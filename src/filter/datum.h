/* One value from a constant, a column or JSON text. A list's items are read where they lie. */
#pragma once

#include "filter/json_walk.h"
#include "model/type.h"

typedef struct {
    mt_value value;
    enum { MT_ITEMS_IN_VALUE, MT_ITEMS_IN_COLUMN, MT_ITEMS_IN_JSON } items;
    union {
        mt_bytes json;
        struct {
            const mt_column *column;
            mt_type type;
            size_t next, end;
        } elements;
    };
} mt_datum;

/* A row of a column that is no list. JSON and Geometry come as text. */
static inline mt_value mt_value_at(const mt_column *column, mt_type type, size_t row)
{
    if (mt_column_is_null(column, row))
        return (mt_value){.kind = MT_VALUE_NULL};
    if (column->layout == MT_LAYOUT_BYTES)
        return mt_value_text(mt_column_bytes(column, row));
    if (mt_type_is_real(type))
        return mt_value_real(mt_column_real(column, row));
    int64_t integer = mt_column_int(column, row);
    return type == MT_BOOL ? mt_value_bool(integer) : mt_value_int(integer);
}

static inline void mt_datum_of_json(mt_bytes json, mt_buffer *scratch, mt_datum *out)
{
    out->value = mt_json_read(json, scratch);
    out->items = MT_ITEMS_IN_JSON;
    out->json = json;
}

/* Takes the first item off a list. Its text may lie in scratch, until the next call. */
static inline bool mt_datum_next(mt_datum *list, mt_buffer *scratch, mt_datum *item)
{
    if (list->items == MT_ITEMS_IN_JSON) {
        mt_datum_of_json(mt_json_next_item(&list->json), scratch, item);
        return item->json.size;
    }
    item->items = MT_ITEMS_IN_VALUE;
    if (list->items == MT_ITEMS_IN_COLUMN) {
        if (list->elements.next == list->elements.end)
            return false;
        item->value =
            mt_value_at(list->elements.column, list->elements.type, list->elements.next++);
        return true;
    }
    if (!list->value.list.count)
        return false;
    list->value.list.count--;
    item->value = *list->value.list.items++;
    return true;
}
