/* Timestamptz values, which are UTC microseconds, to and from ISO 8601 text. */
#pragma once

#include "model/zone.h"

enum { MT_TIMESTAMP_TEXT_SIZE = 48 };

/* Text without an offset is read in the zone. */
mt_code mt_timestamp_parse(mt_bytes text, const mt_zone *zone, int64_t *micros, mt_err *err);

/* As Milvus spells it: "2025-01-01T08:00:00.5+08:00", "2025-01-01T00:00:00Z". */
void mt_timestamp_format(int64_t micros, const mt_zone *zone, char out[MT_TIMESTAMP_TEXT_SIZE]);

typedef struct {
    int64_t months, micros;
} mt_interval;

/* Reads "P1Y2M3DT4H5M6S". Each part is optional, and spans at most 10,000 years. */
mt_code mt_interval_parse(mt_bytes text, mt_interval *out, mt_err *err);

/* Moves along the UTC calendar. Days that the new month lacks run over into the next one, and a
 * result that does not fit stops at the nearest one that does. */
int64_t mt_timestamp_add_months(int64_t micros, int64_t months);
