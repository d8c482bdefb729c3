/* Counts, and queries for rows or for aggregates. */

#include "engine/read.h"
#include "model/schema.h"
#include "query/aggregate.h"
#include "query/ordered.h"
#include "query/rows.h"

enum { MAX_AGGREGATE_FIELDS = 1024 };

mt_code mt_count(mt_engine *engine, const mt_read *read, uint64_t *out, mt_err *err)
{
    mt_reading reading;
    mt_code rc = mt_reading_begin(engine, read, &reading, err);
    if (!rc)
        rc = mt_rows_count(&reading.selection, out, err);
    return mt_reading_end(engine, &reading, rc, NULL);
}

/* Takes "op(argument)" apart. */
static bool is_call(const char *name, mt_bytes *op, mt_bytes *argument)
{
    mt_bytes text = mt_text_trim(mt_text(name));
    const uint8_t *open = memchr(text.data, '(', text.size), *last = text.data + text.size;
    if (!open || *--last != ')')
        return false;
    *op = mt_text_trim((mt_bytes){text.data, (size_t)(open - text.data)});
    *argument = mt_text_trim((mt_bytes){open + 1, (size_t)(last - open) - 1});
    return true;
}

bool mt_query_aggregates(const mt_read *read, const mt_query_request *request)
{
    mt_bytes op, argument;
    bool found = request->group_by.count;
    for (size_t i = 0; !found && i < read->fields.count; i++)
        found = is_call(read->fields.items[i], &op, &argument);
    return found;
}

static mt_code define_aggregate(mt_result *result, const char *name, mt_bytes op, mt_bytes argument,
                                mt_aggregate *aggregate, mt_field *out, mt_err *err)
{
    const char *inner = mt_arena_text(&result->arena, argument);
    if (!inner)
        return mt_out_of_memory(err);
    const mt_field *field = mt_schema_field(&result->version->schema, inner);
    if (!field && strcmp(inner, "*") != 0)
        return mt_fail(err, MT_EPARAM, "%.255s: field %.255s not exist", name, inner);
    if (mt_aggregate_define(op, field, aggregate, err))
        return mt_wrap(err, "%.255s", name);
    *out = (mt_field){.name = field ? mt_arena_string(&result->arena, name) : "count(*)",
                      .type = aggregate->type,
                      .nullable = aggregate->op != MT_TALLY_COUNT};
    return mt_arena_check(&result->arena, err);
}

static bool find_group(const mt_terms *groups, const mt_accessor *of, size_t *place)
{
    for (*place = 0; *place < groups->count; ++*place)
        if (mt_accessors_equal(&groups->items[*place].of, of))
            return true;
    return false;
}

static mt_code plan_groups(mt_result *result, const mt_query_request *request, mt_summary *out,
                           mt_err *err)
{
    const mt_schema *schema = &result->version->schema;
    *out = (mt_summary){.offset = request->offset, .limit = request->limit};
    MT_TRY(mt_terms_for_groups(request->group_by, schema, &result->arena, &out->groups, err));
    MT_TRY(mt_terms_for_order(request->order, schema, false, &result->arena, &out->order, err));
    for (size_t i = 0, place; i < out->order.count; i++)
        if (!find_group(&out->groups, &out->order.items[i].of, &place))
            return mt_fail(
                err, MT_EPARAM,
                "cannot order aggregates by %.255s: it is not one of the fields to group by",
                out->order.items[i].name);
    return MT_OK;
}

static mt_code summarise(mt_reading *reading, mt_names names, const mt_query_request *request,
                         mt_err *err)
{
    mt_result *result = reading->result;
    mt_summary summary;
    MT_TRY(plan_groups(result, request, &summary, err));
    if (!names.count || (names.count == 1 && strcmp(names.items[0], "*") == 0))
        names = request->group_by;
    if (names.count > MAX_AGGREGATE_FIELDS)
        return mt_fail(err, MT_ETOOLARGE, "aggregates have at most %d output fields",
                       MAX_AGGREGATE_FIELDS);
    size_t width = summary.groups.count, *sources = MT_NEW(&result->arena, size_t, names.count);
    mt_aggregate *aggregates = MT_NEW(&reading->scratch, mt_aggregate, names.count);
    mt_field *computed = MT_NEW(&reading->scratch, mt_field, width + names.count),
             *fields = MT_NEW(&result->arena, mt_field, names.count);
    if (!sources || !aggregates || !computed || !fields)
        return mt_out_of_memory(err);
    for (size_t g = 0; g < width; g++)
        computed[g] = mt_terms_result_field(&summary.groups, g);
    for (size_t i = 0; i < names.count; i++) {
        mt_bytes op, argument;
        mt_accessor of;
        if (is_call(names.items[i], &op, &argument))
            MT_TRY(define_aggregate(result, names.items[i], op, argument,
                                    &aggregates[summary.aggregate_count++],
                                    &computed[sources[i] = width++], err));
        else if (mt_accessor_compile(names.items[i], &result->version->schema, &reading->scratch,
                                     &of, err) ||
                 !find_group(&summary.groups, &of, &sources[i]))
            return mt_fail(
                err, MT_EPARAM,
                "the output field %.255s is neither an aggregate nor one of the fields to group by",
                names.items[i]);
        fields[i] = computed[sources[i]];
    }
    summary.aggregates = aggregates;
    MT_TRY(mt_result_add_computed(result, computed, width, err));
    MT_TRY(mt_summarise(&reading->selection, &summary, result->computed, err));
    result->sources = sources;
    result->info.fields = fields;
    result->info.field_count = names.count;
    result->info.rows = result->computed->rows;
    return MT_OK;
}

static mt_code answer(mt_reading *reading, const mt_read *read, const mt_query_request *request,
                      mt_err *err)
{
    bool aggregates = mt_query_aggregates(read, request);
    if (read->iterating && (aggregates || request->order.count))
        return mt_fail(err, MT_EPARAM, "an iterator takes no aggregates, groups or order");
    if (aggregates)
        return summarise(reading, read->fields, request, err);
    mt_terms order = {0};
    mt_buffer *hits = &reading->result->hits.items;
    MT_TRY(mt_result_choose_fields(reading->result, read->fields, true, err));
    MT_TRY(mt_terms_for_order(request->order, &reading->result->version->schema, false,
                              &reading->scratch, &order, err));
    return order.count
               ? mt_rows_list_ordered(&reading->selection, &order, request->offset, request->limit,
                                      hits, err)
               : mt_rows_list(&reading->selection, request->offset, request->limit, hits, err);
}

mt_code mt_query(mt_engine *engine, const mt_read *read, const mt_query_request *request,
                 mt_result **out, mt_err *err)
{
    mt_reading reading;
    mt_code rc = mt_reading_begin(engine, read, &reading, err);
    if (!rc)
        rc = answer(&reading, read, request, err);
    return mt_reading_end(engine, &reading, rc, out);
}
