/* The search command. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/rows.h"
#include "cli/vectors.h"

enum { HITS_AT_ONCE = 1 << 20 };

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
    mt_bytes text = mt_text(arguments->text);
    mt_search_request request = {.nearest.field = field->name,
                                 .nearest.metric = arguments->metric,
                                 .limit = arguments->limit == MT_NO_LIMIT ? MT_DEFAULT_HITS
                                                                          : arguments->limit};
    if (arguments->like) {
        MT_TRY(read_key(arguments->like, &mirror->schema, &key, err));
        request.nearest.keys = &key;
        request.nearest.count = 1;
    } else if (arguments->text) {
        request.nearest.vectors = &text;
        request.nearest.vector_type = MT_VARCHAR;
        request.nearest.count = 1;
    } else {
        MT_TRY(mt_vectors_read(arguments->vectors, field, &arguments->arena, &request.nearest, NULL,
                               err));
    }
    mt_read read = mt_command_read(arguments, mirror);
    if (!read.fields.count)
        read.fields = scalar_fields(&mirror->schema, &arguments->arena);
    MT_TRY(mt_arena_check(&arguments->arena, err));
    return print_hits(engine, &read, request, arguments->format, err);
}

static bool is_text(const mt_field *field)
{
    return field->type == MT_VARCHAR || field->type == MT_STRING || field->type == MT_TEXT;
}

/* Without a name: a function's output, or else a text field that has an analyzer, or else one that
 * is no key. */
static int fitness_for_text(const mt_schema *schema, const mt_field *field, const char *name)
{
    if (name)
        return strcmp(field->name, name) == 0;
    return mt_schema_function_of(schema, field->name)             ? 4
           : !is_text(field)                                      ? 0
           : mt_pairs_flag(field->type_params, "enable_analyzer") ? 3
           : field->primary                                       ? 1
                                                                  : 2;
}

static mt_code choose_field_for_text(const mt_schema *schema, const char *name,
                                     const mt_field **out, mt_err *err)
{
    const mt_field *rival = NULL;
    int best = 0;
    for (const mt_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        int fitness = fitness_for_text(schema, field, name);
        rival = fitness > best ? NULL : fitness == best ? field : rival;
        *out = fitness > best ? field : *out;
        best = MT_MAX(best, fitness);
    }
    if (!best)
        return name ? mt_schema_vector_field(schema, name, out, err)
                    : mt_fail(err, MT_EPARAM, "--text: the snapshot has no text field");
    return rival ? mt_fail(err, MT_EPARAM,
                           "--text: there are several fields to search, such as %s and %s; name "
                           "one with --field",
                           (*out)->name, rival->name)
                 : MT_OK;
}

/* A text field is searched through its BM25 function: the source's, or else one that is added. */
static mt_code search_text(mt_arguments *arguments, mt_engine *engine,
                           const mt_collection_info *mirror, mt_err *err)
{
    const mt_schema *schema = &mirror->schema;
    const mt_field *field = NULL;
    MT_TRY(choose_field_for_text(schema, arguments->field, &field, err));
    arguments->field = is_text(field) ? NULL : field->name;
    for (const mt_function *f = schema->functions;
         !arguments->field && f < schema->functions + schema->function_count; f++)
        if (f->type == MT_FUNCTION_BM25 && f->outputs.count &&
            mt_names_contain(f->inputs, field->name))
            arguments->field = f->outputs.items[0];
    if (arguments->field)
        return search(arguments, engine, mirror, err);
    const mt_collection_info *extended;
    MT_TRY(mt_collection_drop(engine, (mt_ref){.name = mirror->name}, err));
    MT_TRY(mt_mirror_create_with_bm25(engine, (mt_ref){0}, arguments->sources.items[0],
                                      arguments->engine.roots_spec, field->name, &extended, err));
    arguments->field = MT_ADDED_TERMS_FIELD;
    mt_code rc = search(arguments, engine, extended, err);
    mt_free(extended);
    return rc;
}

mt_code mt_command_search(mt_arguments *arguments, mt_err *err)
{
    if (!!arguments->vectors + !!arguments->like + !!arguments->text != 1)
        return mt_fail(err, MT_EPARAM, "give one of --vectors FILE, --like KEY and --text TEXT");
    return mt_with_source(arguments, arguments->text ? search_text : search, err);
}
