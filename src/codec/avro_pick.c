#include "base/text.h"
#include "codec/avro.h"

static void reject(mt_avro_picker *picker, const char *name)
{
    if (!picker->bad_name)
        picker->bad_name = name ? name : "a list item";
}

const mt_avro *mt_avro_pick(mt_avro_picker *picker, const mt_avro *record, const char *name,
                            mt_avro_kind kind, mt_presence presence)
{
    static const mt_avro absent;
    const mt_avro *value = name ? &absent : record;
    for (size_t i = 0; name && record->kind == MT_AVRO_RECORD && i < record->count; i++)
        if (mt_bytes_equal(record->items[i].name, mt_text(name)))
            value = &record->items[i];
    if (value->kind == kind)
        return value;
    if (value->kind != MT_AVRO_NULL || presence == MT_REQUIRED)
        reject(picker, name);
    return &absent;
}

int64_t mt_avro_pick_long(mt_avro_picker *picker, const mt_avro *record, const char *name,
                          mt_presence presence)
{
    return mt_avro_pick(picker, record, name, MT_AVRO_LONG, presence)->number;
}

static const char *copy(mt_avro_picker *picker, mt_bytes text, const char *name)
{
    const char *string = mt_arena_text(picker->arena, text);
    if (string && strlen(string) != text.size)
        reject(picker, name);
    return string ? string : "";
}

const char *mt_avro_pick_string(mt_avro_picker *picker, const mt_avro *record, const char *name,
                                mt_presence presence)
{
    return copy(picker, mt_avro_pick(picker, record, name, MT_AVRO_BYTES, presence)->bytes, name);
}

mt_names mt_avro_pick_strings(mt_avro_picker *picker, const mt_avro *record, const char *name,
                              mt_presence presence)
{
    const mt_avro *list = mt_avro_pick(picker, record, name, MT_AVRO_ARRAY, presence);
    const char **items = MT_NEW(picker->arena, const char *, list->count);
    for (size_t i = 0; items && i < list->count; i++)
        items[i] = mt_avro_pick_string(picker, &list->items[i], NULL, MT_REQUIRED);
    return (mt_names){items, items ? list->count : 0};
}

mt_pairs mt_avro_pick_map(mt_avro_picker *picker, const mt_avro *record, const char *name)
{
    const mt_avro *map = mt_avro_pick(picker, record, name, MT_AVRO_RECORD, MT_OPTIONAL);
    mt_pair *items = MT_NEW(picker->arena, mt_pair, map->count);
    for (size_t i = 0; items && i < map->count; i++)
        items[i] = (mt_pair){copy(picker, map->items[i].name, name),
                             mt_avro_pick_string(picker, &map->items[i], NULL, MT_REQUIRED)};
    return (mt_pairs){items, items ? map->count : 0};
}

mt_code mt_avro_picker_check(const mt_avro_picker *picker, mt_err *err)
{
    MT_TRY(mt_arena_check(picker->arena, err));
    return picker->bad_name
               ? mt_fail(err, MT_ECORRUPT, "garbled: %s is missing or of the wrong type",
                         picker->bad_name)
               : MT_OK;
}
