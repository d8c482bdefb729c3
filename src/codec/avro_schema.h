/* A writer's schema, compiled from its JSON. */
#pragma once

#include "base/arena.h"

typedef enum {
    MT_AVRO_TYPE_NULL,
    MT_AVRO_TYPE_VARINT,
    MT_AVRO_TYPE_BOOLEAN,
    MT_AVRO_TYPE_FIXED,
    MT_AVRO_TYPE_BYTES,
    MT_AVRO_TYPE_ARRAY,
    MT_AVRO_TYPE_MAP,
    MT_AVRO_TYPE_RECORD,
    MT_AVRO_TYPE_UNION,
} mt_avro_type_kind;

typedef struct mt_avro_type {
    mt_avro_type_kind kind;
    uint64_t size; /* Bytes of a fixed; else how many children. An array or map has one. */
    const struct mt_avro_type **children;
    const char **names; /* Of a record's fields. */
} mt_avro_type;

mt_code mt_avro_schema_compile(mt_bytes json, mt_arena *arena, const mt_avro_type **out,
                               mt_err *err);
