/* The count, query and search commands. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/rows.h"
#include "cli/vectors.h"

enum { TABLE_ROWS = 20, DEFAULT_HITS = 10, HITS_AT_ONCE = 1 << 20 };

static mt_read reading(const mt_arguments *arguments, const mt_collection_info *mirror)
{
    return (mt_read){.collection.name = mirror->name,
                     .filter.text = mt_text(arguments->filter),
                     .fields = arguments->fields};
}

static mt_code count(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                     mt_err *err)
{
    mt_read read = reading(arguments, mirror);
    uint64_t rows;
    MT_TRY(mt_count(engine, &read, &rows, err));
    printf("%" PRIu64 "\n", rows);
    return MT_OK;
}

mt_code mt_command_count(mt_arguments *arguments, mt_err *err)
{
    return mt_with_source(arguments, count, err);
}

static mt_code query(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                     mt_err *err)
{
    static const char *const all = "*";
    mt_read read = reading(arguments, mirror);
    if (!read.fields.count)
        read.fields = (mt_names){&all, 1};
    /* One row past the default tells whether the table was cut short. */
    bool by_default = arguments->limit == MT_NO_LIMIT && arguments->format == MT_FORMAT_TABLE;
    mt_result *result;
    mt_query_request request = {.limit = by_default ? TABLE_ROWS + 1 : arguments->limit};
    MT_TRY(mt_query(engine, &read, &request, &result, err));
    mt_row_printer printer = mt_row_printer_start(arguments->format);
    mt_code rc = mt_row_printer_add(&printer, result, by_default ? TABLE_ROWS : MT_NO_LIMIT, err);
    if (!(rc = mt_row_printer_finish(&printer, rc, err)) && by_default &&
        mt_result_describe(result)->rows > TABLE_ROWS) {
        fflush(stdout);
        fprintf(stderr,
                "mtable: these are the first %d rows; --limit shows more, and --format jsonl or "
                "csv all\n",
                TABLE_ROWS);
    }
    mt_result_free(result);
    return rc;
}

mt_code mt_command_query(mt_arguments *arguments, mt_err *err)
{
    return mt_with_source(arguments, query, err);
}

static mt_names scalar_fields(const mt_schema *schema, mt_arena *arena)
{
    const char **names = MT_NEW(arena, const char *, schema->field_count);
    size_t count = 0;
    for (size_t i = 0; names && i < schema->field_count; i++)
        if (!schema->fields[i].primary && schema->fields[i].type < MT_BINARY_VECTOR)
            names[count++] = schema->fields[i].name;
    return (mt_names){names, count};
}

static mt_code read_key(const char *text, const mt_schema *schema, mt_value *out, mt_err *err)
{
    *out = (mt_value){MT_VALUE_TEXT, .text = mt_text(text)};
    for (const mt_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        if (!field->primary || field->type != MT_INT64)
            continue;
        out->kind = MT_VALUE_INT;
        if (!mt_parse_int64(text, &out->integer))
            return mt_fail(err, MT_EPARAM,
                           "--like: the key, %s, is an Int64, which \"%.100s\" is not", field->name,
                           text);
    }
    return MT_OK;
}

static mt_code print_hits(mt_engine *engine, const mt_read *read, mt_search_request request,
                          mt_output_format format, mt_err *err)
{
    size_t total = request.nearest.count,
           step = MT_MIN(HITS_AT_ONCE / MT_MAX(request.limit, 1) + 1, (size_t)MT_MAX_QUERIES);
    const mt_bytes *vectors = request.nearest.vectors;
    mt_row_printer printer = mt_row_printer_start(format);
    mt_code rc = MT_OK;
    for (size_t first = 0; !rc && first < total; first += step) {
        request.nearest.count = MT_MIN(step, total - first);
        request.nearest.vectors = vectors ? vectors + first : NULL;
        mt_result *result;
        if (!(rc = mt_search(engine, read, &request, &result, err)))
            rc = mt_row_printer_add(&printer, result, MT_NO_LIMIT, err);
        mt_result_free(result);
    }
    return mt_row_printer_finish(&printer, rc, err);
}

static mt_code search(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                      mt_err *err)
{
    const mt_field *field;
    MT_TRY(mt_schema_vector_field(&mirror->schema, arguments->field, &field, err));
    mt_value key;
    mt_search_request request = {.nearest.field = field->name,
                                 .nearest.metric = arguments->metric,
                                 .limit = arguments->limit == MT_NO_LIMIT ? DEFAULT_HITS
                                                                          : arguments->limit};
    if (arguments->like) {
        MT_TRY(read_key(arguments->like, &mirror->schema, &key, err));
        request.nearest.keys = &key;
        request.nearest.count = 1;
    } else {
        MT_TRY(
            mt_vectors_read(arguments->vectors, field, &arguments->arena, &request.nearest, err));
    }
    mt_read read = reading(arguments, mirror);
    if (!read.fields.count)
        read.fields = scalar_fields(&mirror->schema, &arguments->arena);
    MT_TRY(mt_arena_check(&arguments->arena, err));
    return print_hits(engine, &read, request, arguments->format, err);
}

mt_code mt_command_search(mt_arguments *arguments, mt_err *err)
{
    if (!arguments->vectors == !arguments->like)
        return mt_fail(err, MT_EPARAM, "give either --vectors FILE or --like KEY");
    return mt_with_source(arguments, search, err);
}
