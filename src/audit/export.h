/* A stream's sink that writes Parquet, with the types that other tools expect. */
#pragma once

#include <stdio.h>

#include "codec/parquet/writer.h"
#include "mtable/audit.h"

/* Starts as {.file = ...}. */
typedef struct {
    FILE *file;
    mt_arena arena;
    const mt_field *fields;
    size_t field_count;
    mt_parquet_footer footer;
    struct mt_export_lane *lanes;
    size_t lane_count;
} mt_export;

mt_stream_sink mt_export_sink(mt_export *export);

/* Ends the file if rc is MT_OK, and frees the rest. Returns the outcome. */
mt_code mt_export_finish(mt_export *export, mt_code rc, mt_err *err);
