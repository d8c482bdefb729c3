/* Schemas in protobuf's JSON form, which snapshots and the catalog both use. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"

/* A type that mtable does not know is kept, so that the other fields stay usable. */
mt_code mt_schema_from_json(json_object *json, mt_arena *arena, mt_schema *out, mt_err *err);

/* These append text that mt_schema_from_json and mt_protojson_pairs read back. */
void mt_schema_to_json(const mt_schema *schema, mt_buffer *out);
void mt_pairs_to_json(mt_pairs pairs, mt_buffer *out);
