/* Time zones, read from the system's TZif files: under $TZDIR, or else /usr/share/zoneinfo. */
#pragma once

#include "base/arena.h"

/* Immutable, so threads may share it. NULL stands for UTC. */
typedef struct mt_zone mt_zone;

/* Looks up an IANA name such as "Asia/Shanghai". NULL, "" and "UTC" give UTC. */
mt_code mt_zone_load(const char *name, mt_arena *arena, const mt_zone **out, mt_err *err);

/* How many seconds the zone's clocks are ahead of UTC at an instant. */
int32_t mt_zone_offset(const mt_zone *zone, int64_t unix_seconds);
