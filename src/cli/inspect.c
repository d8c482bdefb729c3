/* The inspect command. */
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/declaration.h"
#include "cli/report.h"

#define TABLE(r, name, last, ...)                                   \
    static const char *const name##_header[] = {__VA_ARGS__, NULL}; \
    mt_report_table(r, #name, last, name##_header)

static void add_word(mt_report *r, bool present, const char *word, const char *value)
{
    if (present)
        mt_buffer_format(&r->cell, "%s%s%s%s", r->cell.size ? ", " : "", word, value ? "=" : "",
                         value ? value : "");
}

static void end_words(mt_report *r, mt_pairs pairs)
{
    for (size_t i = 0; i < pairs.count; i++)
        add_word(r, true, pairs.items[i].key, pairs.items[i].value);
    mt_report_take(r, MT_CELL_TEXT);
}

static void add_names(mt_report *r, mt_names names)
{
    for (size_t i = 0; i < names.count; i++)
        add_word(r, true, names.items[i], NULL);
    mt_report_take(r, MT_CELL_TEXT);
}

static void add_type(mt_buffer *out, const mt_field *field)
{
    mt_buffer_format(out, field->element_type ? "%s<" : "%s", mt_type_name(field->type));
    if (field->element_type) {
        mt_field element = mt_field_element(field);
        add_type(out, &element);
        mt_buffer_add_byte(out, '>');
    }
}

static void add_field(mt_report *r, const mt_field_size *size)
{
    const mt_field *field = size->field;
    mt_report_text(r, field->name);
    mt_report_number(r, (uint64_t)field->id);
    add_type(&r->cell, field);
    mt_report_take(r, MT_CELL_TEXT);
    mt_report_value(r, (mt_value){size->problem ? MT_VALUE_NULL : MT_VALUE_INT,
                                  .integer = (int64_t)size->stored_bytes});
    mt_report_value(r, (mt_value){size->problem ? MT_VALUE_NULL : MT_VALUE_INT,
                                  .integer = (int64_t)size->uncompressed_bytes});
    add_word(r, field->primary, "primary key", NULL);
    add_word(r, field->auto_id, "auto ID", NULL);
    add_word(r, field->partition_key, "partition key", NULL);
    add_word(r, field->clustering_key, "clustering key", NULL);
    add_word(r, field->dynamic, "dynamic", NULL);
    add_word(r, field->function_output, "function output", NULL);
    add_word(r, field->nullable, "nullable", NULL);
    add_word(r, field->default_value.kind != MT_VALUE_NULL, "has a default", NULL);
    add_word(r, size->problem, "unreadable", size->problem);
    end_words(r, field->type_params);
}

static void add_schema(mt_report *r, const mt_inspection *inspection)
{
    static const char *const kinds[] = {"Unknown", "BM25", "TextEmbedding", "Rerank", "MinHash"};
    const mt_schema *schema = &inspection->source_schema;
    TABLE(r, fields, false, "field", "id", "type", "stored_bytes", "uncompressed_bytes", "details");
    for (size_t i = 0; i < inspection->size_count; i++)
        add_field(r, &inspection->sizes[i]);

    TABLE(r, functions, false, "function", "type", "inputs", "outputs", "params");
    for (const mt_function *f = schema->functions; f < schema->functions + schema->function_count;
         f++) {
        mt_report_text(r, f->name);
        mt_report_text(r, kinds[f->type]);
        add_names(r, f->inputs);
        add_names(r, f->outputs);
        end_words(r, f->params);
    }

    TABLE(r, indexes, false, "index", "field", "params");
    for (size_t i = 0; i < inspection->collection->index_count; i++) {
        const mt_index_info *index = &inspection->collection->indexes[i];
        mt_report_text(r, index->name);
        mt_report_text(r, index->field);
        end_words(r, index->params);
    }

    TABLE(r, properties, false, "property", "value");
    for (size_t i = 0; i < inspection->source_properties.count; i++) {
        mt_report_text(r, inspection->source_properties.items[i].key);
        mt_report_text(r, inspection->source_properties.items[i].value);
    }
}

static void add_rows(mt_report *r, uint64_t stored, uint64_t live)
{
    mt_report_number(r, stored);
    mt_report_number(r, stored - live);
    mt_report_number(r, live);
}

/* Of a partition, or with NULL of all. */
static uint64_t count_live(const mt_inspection *inspection, const char *partition, size_t *segments)
{
    uint64_t live = *segments = 0;
    for (const mt_segment_info *s = inspection->segments;
         s < inspection->segments + inspection->segment_count; s++) {
        bool inside = !partition || strcmp(s->partition, partition) == 0;
        live += inside ? s->live_rows : 0;
        *segments += inside;
    }
    return live;
}

static void add_segments(mt_report *r, const mt_inspection *inspection)
{
    TABLE(r, partitions, false, "partition", "segments", "stored_rows", "deleted_rows",
          "live_rows");
    for (size_t i = 0, segments; i < inspection->collection->partition_count; i++) {
        const mt_partition_info *partition = &inspection->collection->partitions[i];
        uint64_t live = count_live(inspection, partition->name, &segments);
        mt_report_text(r, partition->name);
        mt_report_number(r, segments);
        add_rows(r, partition->stored_rows, live);
    }

    TABLE(r, segments, true, "segment", "partition", "stored_rows", "deleted_rows", "live_rows");
    for (const mt_segment_info *s = inspection->segments;
         s < inspection->segments + inspection->segment_count; s++) {
        mt_report_text(r, basename(s->path));
        mt_report_text(r, s->partition);
        add_rows(r, s->stored_rows, s->live_rows);
    }
}

static mt_code print_report(const mt_inspection *inspection, mt_output_format format, mt_err *err)
{
    mt_report r = {.format = format};
    uint64_t stored = inspection->collection->stored_rows,
             live = count_live(inspection, NULL, &(size_t){0});
    mt_report_text(mt_report_fact(&r, "collection"), inspection->source_schema.name);
    for (size_t i = 0; i < inspection->facts.count; i++)
        mt_report_text(mt_report_fact(&r, inspection->facts.items[i].key),
                       inspection->facts.items[i].value);
    mt_report_number(mt_report_fact(&r, "stored_rows"), stored);
    mt_report_number(mt_report_fact(&r, "deleted_rows"), stored - live);
    mt_report_number(mt_report_fact(&r, "live_rows"), live);
    if (format == MT_FORMAT_JSONL) {
        mt_declaration_code(inspection, &r.cell);
        mt_report_take(mt_report_fact(&r, "pymilvus"), MT_CELL_TEXT);
    }
    add_schema(&r, inspection);
    add_segments(&r, inspection);
    return mt_report_finish(&r, MT_OK, err);
}

static mt_code print_code(const mt_inspection *inspection, bool alone, mt_err *err)
{
    mt_buffer code = {0}, line = {0};
    mt_buffer_format(&code, "%s",
                     alone ? ""
                           : "\n# The matching external collection; --code prints this alone.\n");
    mt_declaration_code(inspection, &code);
    for (size_t i = 0; i < code.size; i++) {
        if (code.data[i] == '\n')
            mt_print_line(&line);
        else
            mt_buffer_add_byte(&line, code.data[i]);
    }
    mt_code rc = code.failed || line.failed ? mt_out_of_memory(err) : MT_OK;
    mt_buffer_free(&code);
    mt_buffer_free(&line);
    return rc;
}

static mt_code inspect(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                       mt_err *err)
{
    const mt_inspection *inspection;
    MT_TRY(mt_collection_inspect(engine, (mt_ref){.name = mirror->name}, !arguments->code,
                                 &inspection, err));
    mt_code rc = arguments->code ? MT_OK : print_report(inspection, arguments->format, err);
    if (!rc && (arguments->code || arguments->format == MT_FORMAT_TABLE))
        rc = print_code(inspection, arguments->code, err);
    mt_free(inspection);
    return rc;
}

mt_code mt_command_inspect(mt_arguments *arguments, mt_err *err)
{
    return mt_with_source(arguments, inspect, err);
}
