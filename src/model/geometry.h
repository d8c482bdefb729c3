/* Geometry values, which are stored as WKB, to and from WKT. Thread-safe. */
#pragma once

#include "base/buffer.h"

/* Appends WKT as Milvus spells it, "POINT (42 42)", with digits that read back exactly. */
mt_code mt_geometry_to_text(mt_bytes wkb, mt_buffer *out, mt_err *err);

/* Appends little-endian WKB. */
mt_code mt_geometry_from_text(mt_bytes wkt, mt_buffer *out, mt_err *err);
