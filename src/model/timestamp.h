/* Timestamptz values, which are UTC microseconds, to and from ISO 8601 text. */
#pragma once

#include "base/arena.h"

/* Immutable, so threads may share it. NULL stands for UTC. */
typedef struct mt_zone mt_zone;

enum { MT_TIMESTAMP_TEXT_SIZE = 48 };

/* Looks up an IANA name such as "Asia/Shanghai". NULL, "" and "UTC" give UTC. */
mt_code mt_zone_load(const char *name, mt_arena *arena, const mt_zone **out, mt_err *err);

/* Text without an offset is read in the zone. */
mt_code mt_timestamp_parse(mt_bytes text, const mt_zone *zone, int64_t *micros, mt_err *err);

/* As Milvus spells it: "2025-01-01T08:00:00.5+08:00", "2025-01-01T00:00:00Z". */
void mt_timestamp_format(int64_t micros, const mt_zone *zone, char out[MT_TIMESTAMP_TEXT_SIZE]);
