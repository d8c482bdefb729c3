/* Streams of rows, and their export. */
#include "audit/export.h"
#include "audit/stream.h"
#include "engine/read.h"
#include "engine/shaping.h"

typedef struct {
    const mt_result *result;
    const mt_stream_sink *sink;
} shaper;

static mt_code begin(void *context, const mt_field *fetched, size_t count, size_t lanes,
                     mt_err *err)
{
    (void)fetched;
    const shaper *s = context;
    return s->sink->begin(s->sink->context, s->result->info.fields, count, lanes, err);
}

static mt_code prepare(void *context, size_t lane, const mt_column *columns, mt_err *err)
{
    const shaper *s = context;
    const mt_result_info *info = &s->result->info;
    MT_TRY(mt_columns_shape(info->fields, info->field_count, (mt_column *)columns, err));
    if (!s->sink->as_stored)
        MT_TRY(mt_columns_spell(info->fields, info->field_count, s->result->zone,
                                (mt_column *)columns, err));
    return s->sink->prepare(s->sink->context, lane, columns, err);
}

static mt_code deliver(void *context, size_t lane, mt_err *err)
{
    const shaper *s = context;
    return s->sink->deliver(s->sink->context, lane, err);
}

mt_code mt_stream(mt_engine *engine, const mt_read *read, const mt_stream_sink *sink, mt_err *err)
{
    mt_reading reading;
    mt_code rc;
    if (!(rc = mt_reading_begin(engine, read, &reading, err)) &&
        !(rc = mt_result_choose_fields(reading.result, read->fields, true, err)))
        rc = mt_stream_rows(
            &reading.selection, reading.result->fetched, reading.result->info.field_count,
            &(mt_stream_sink){&(shaper){reading.result, sink}, .begin = begin, prepare, deliver},
            err);
    return mt_reading_end(engine, &reading, rc, NULL);
}

mt_code mt_export_parquet(mt_engine *engine, const mt_read *read, FILE *file, uint64_t *rows,
                          mt_err *err)
{
    mt_export export = {.file = file};
    mt_stream_sink sink = mt_export_sink(&export);
    mt_code rc = mt_stream(engine, read, &sink, err);
    *rows = export.footer.rows;
    return mt_export_finish(&export, rc, err);
}
