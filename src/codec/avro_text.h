/* Spells the Avro schemas that are built into the program. */
#pragma once

#define AVRO_INT "\"int\""
#define AVRO_LONG "\"long\""
#define AVRO_BOOLEAN "\"boolean\""
#define AVRO_STRING "\"string\""
#define AVRO_BYTES "\"bytes\""
#define AVRO_NAMED(name) "\"" name "\""
#define AVRO_ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"
#define AVRO_MAP(values) "{\"type\":\"map\",\"values\":" values "}"
#define AVRO_RECORD(name, fields) \
    "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"

/* A record's first field, and each one after it. */
#define AVRO_FIRST(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define AVRO_THEN(name, type) "," AVRO_FIRST(name, type)
