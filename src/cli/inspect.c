/* The inspect command. */
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/grid.h"

/* The report is a few tables. As JSON, the first one's rows become members of one object, and each
 * of the others a list of objects. */
typedef struct {
    mt_output_format format;
    mt_grid grid;
    mt_buffer json;
    const char *const *header;
    size_t column, rows;
} report;

static void begin_table(report *r, const char *name, const char *const *header)
{
    r->header = header;
    r->rows = 0;
    r->grid = (mt_grid){.csv = r->format == MT_FORMAT_CSV};
    mt_buffer_format(&r->json, ",\"%s\":[", name);
    for (; r->format != MT_FORMAT_JSONL && *header; header++)
        mt_grid_add_text(&r->grid, *header);
    mt_grid_end_row(&r->grid);
}

static void add_cell(report *r, mt_cell_kind kind, const char *text)
{
    mt_buffer_format(&r->json, "%s\"%s\":",
                     r->column ? ","
                     : r->rows ? ",{"
                               : "{",
                     r->header[r->column]);
    if (kind == MT_CELL_TEXT)
        mt_json_quote(mt_text(text), &r->json);
    else
        mt_buffer_format(&r->json, "%s", text);
    mt_grid_add(&r->grid, kind, mt_text(text));
    if (!r->header[++r->column]) {
        mt_buffer_add_byte(&r->json, '}');
        mt_grid_end_row(&r->grid);
        r->column = 0;
        r->rows++;
    }
}

static void add_text(report *r, const char *text)
{
    add_cell(r, MT_CELL_TEXT, text);
}

static void add_number(report *r, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    add_cell(r, MT_CELL_JSON, text);
}

static mt_code end_table(report *r, mt_err *err)
{
    mt_buffer_add_byte(&r->json, ']');
    if (r->format == MT_FORMAT_TABLE && r->rows)
        putchar('\n');
    else
        r->grid.columns = 0;
    return mt_grid_finish(&r->grid, MT_OK, err);
}

static void add_word(mt_buffer *words, bool present, const char *word, const char *value)
{
    if (present)
        mt_buffer_format(words, "%s%s%s%s", words->size ? ", " : "", word, value ? "=" : "",
                         value ? value : "");
}

static void add_words(report *r, mt_pairs pairs, mt_buffer *words)
{
    for (size_t i = 0; i < pairs.count; i++)
        add_word(words, true, pairs.items[i].key, pairs.items[i].value);
    r->json.failed |= words->failed;
    add_text(r, words->size ? (const char *)words->data : "");
    mt_buffer_free(words);
}

static void add_field(report *r, const mt_field *field)
{
    char type[64];
    snprintf(type, sizeof type, field->element_type ? "%s<%s>" : "%s", mt_type_name(field->type),
             mt_type_name(field->element_type));
    mt_buffer words = {0};
    add_word(&words, field->primary, "primary key", NULL);
    add_word(&words, field->auto_id, "auto ID", NULL);
    add_word(&words, field->partition_key, "partition key", NULL);
    add_word(&words, field->clustering_key, "clustering key", NULL);
    add_word(&words, field->dynamic, "dynamic", NULL);
    add_word(&words, field->function_output, "function output", NULL);
    add_word(&words, field->nullable, "nullable", NULL);
    add_word(&words, field->default_value.kind != MT_VALUE_NULL, "has a default", NULL);
    add_text(r, field->name);
    add_number(r, (uint64_t)field->id);
    add_text(r, type);
    add_words(r, field->type_params, &words);
}

static mt_code add_schema(report *r, const mt_inspection *inspection, mt_err *err)
{
    const mt_schema *schema = &inspection->source_schema;
    begin_table(r, "fields", (const char *const[]){"field", "id", "type", "details", NULL});
    for (size_t i = 0; i < schema->field_count; i++)
        add_field(r, &schema->fields[i]);
    for (size_t s = 0; s < schema->struct_count; s++)
        for (size_t i = 0; i < schema->structs[s].member_count; i++)
            add_field(r, &schema->structs[s].members[i]);
    MT_TRY(end_table(r, err));

    begin_table(r, "indexes", (const char *const[]){"index", "field", "params", NULL});
    for (size_t i = 0; i < inspection->collection->index_count; i++) {
        const mt_index_info *index = &inspection->collection->indexes[i];
        add_text(r, index->name);
        add_text(r, index->field);
        add_words(r, index->params, &(mt_buffer){0});
    }
    MT_TRY(end_table(r, err));

    begin_table(r, "properties", (const char *const[]){"property", "value", NULL});
    for (size_t i = 0; i < inspection->source_properties.count; i++) {
        add_text(r, inspection->source_properties.items[i].key);
        add_text(r, inspection->source_properties.items[i].value);
    }
    return end_table(r, err);
}

static mt_code add_segments(report *r, const mt_inspection *inspection, mt_err *err)
{
    begin_table(r, "segments",
                (const char *const[]){"segment", "partition", "stored_rows", "deleted_rows",
                                      "live_rows", NULL});
    for (size_t i = 0; i < inspection->segment_count; i++) {
        const mt_segment_info *segment = &inspection->segments[i];
        add_text(r, basename(segment->path));
        add_text(r, segment->partition);
        add_number(r, segment->stored_rows);
        add_number(r, segment->stored_rows - segment->live_rows);
        add_number(r, segment->live_rows);
    }
    return end_table(r, err);
}

static void add_fact(report *r, const char *name, const char *text, uint64_t number)
{
    mt_buffer_format(&r->json, "%s\"%s\":", r->json.size ? "," : "{", name);
    mt_grid_add_text(&r->grid, name);
    if (text) {
        mt_json_quote(mt_text(text), &r->json);
        mt_grid_add_text(&r->grid, text);
    } else {
        mt_buffer_format(&r->json, "%" PRIu64, number);
        mt_grid_add_number(&r->grid, number);
    }
    mt_grid_end_row(&r->grid);
}

static mt_code add_summary(report *r, const mt_inspection *inspection, mt_err *err)
{
    uint64_t stored = inspection->collection->stored_rows, live = 0;
    for (size_t i = 0; i < inspection->segment_count; i++)
        live += inspection->segments[i].live_rows;
    add_fact(r, "collection", inspection->source_schema.name, 0);
    for (size_t i = 0; i < inspection->facts.count; i++)
        add_fact(r, inspection->facts.items[i].key, inspection->facts.items[i].value, 0);
    add_fact(r, "stored_rows", NULL, stored);
    add_fact(r, "deleted_rows", NULL, stored - live);
    add_fact(r, "live_rows", NULL, live);
    if (r->format != MT_FORMAT_TABLE)
        r->grid.columns = 0;
    return mt_grid_finish(&r->grid, MT_OK, err);
}

static mt_code inspect(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                       mt_err *err)
{
    const mt_inspection *inspection;
    MT_TRY(mt_collection_inspect(engine, (mt_ref){.name = mirror->name}, &inspection, err));
    report r = {.format = arguments->format};
    mt_code rc = MT_OK;
    /* A CSV file holds one table. */
    if (r.format != MT_FORMAT_CSV && !(rc = add_summary(&r, inspection, err)))
        rc = add_schema(&r, inspection, err);
    if (!rc)
        rc = add_segments(&r, inspection, err);
    mt_buffer_add_byte(&r.json, '}');
    if (!rc && r.format == MT_FORMAT_JSONL)
        mt_print_line(&r.json);
    if (!rc)
        rc = mt_buffer_check(&r.json, err);
    mt_buffer_free(&r.json);
    mt_free(inspection);
    return rc;
}

mt_code mt_command_inspect(mt_arguments *arguments, mt_err *err)
{
    return mt_with_source(arguments, inspect, err);
}
