/* The eval command. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/vectors.h"

enum { MOST_MOVED = 10 };

static int compare_shifts(const void *a, const void *b)
{
    const mt_query_shift *x = *(const mt_query_shift *const *)a,
                         *y = *(const mt_query_shift *const *)b;
    return x->overlap != y->overlap ? MT_ORDER(x->overlap, y->overlap) : MT_ORDER(x, y);
}

static mt_code print_evaluation(mt_arguments *arguments, const mt_evaluation *found, size_t limit,
                                mt_err *err)
{
    static const char *const header[] = {"query", "overlap", "lost", "gained", NULL};
    const mt_query_shift **order = MT_NEW(&arguments->arena, const mt_query_shift *, found->count);
    if (!order)
        return mt_out_of_memory(err);
    size_t moved = 0;
    for (size_t q = 0; q < found->count; q++)
        if (found->queries[q].overlap < 1 || arguments->format == MT_FORMAT_CSV)
            order[moved++] = &found->queries[q];
    qsort(order, moved, sizeof *order, compare_shifts);
    mt_report r = {.format = arguments->format};
    mt_report_number(mt_report_fact(&r, "queries"), found->count);
    mt_report_number(mt_report_fact(&r, "queries_without_hits"), found->empty);
    mt_report_number(mt_report_fact(&r, "k"), limit);
    mt_report_real(mt_report_fact(&r, "overlap"), found->overlap);
    mt_report_real(mt_report_fact(&r, "old_recall"), found->old_recall);
    mt_report_real(mt_report_fact(&r, "new_recall"), found->new_recall);
    mt_report_table(&r, "moved", true, header);
    for (size_t i = 0; i < moved && (i < MOST_MOVED || r.format != MT_FORMAT_TABLE); i++) {
        mt_report_number(&r, (uint64_t)(order[i] - found->queries));
        mt_report_real(&r, order[i]->overlap);
        mt_report_value(&r, order[i]->lost);
        mt_report_value(&r, order[i]->gained);
    }
    return mt_report_finish(&r, MT_OK, err);
}

static mt_code read_queries(mt_arguments *arguments, const mt_collection_info *old,
                            mt_eval_request *out, mt_err *err)
{
    const mt_field *field;
    MT_TRY(mt_schema_vector_field(&old->schema, arguments->field, &field, err));
    out->nearest = (mt_nearest){field->name, .metric = arguments->metric};
    mt_bytes *filters, shared = mt_text_trim(mt_text(arguments->filter));
    MT_TRY(mt_vectors_read(arguments->vectors, field, &arguments->arena, &out->nearest, &filters,
                           err));
    for (size_t q = 0; shared.size && q < out->nearest.count; q++)
        filters[q] =
            filters[q].size
                ? mt_text(mt_arena_format(&arguments->arena, "(%s) and (%s)", arguments->filter,
                                          (const char *)filters[q].data))
                : shared;
    out->filters = filters;
    return mt_arena_check(&arguments->arena, err);
}

static mt_code eval(mt_arguments *arguments, mt_engine *engine, mt_err *err)
{
    mt_eval_request request = {{.name = "old"},
                               {.name = "new"},
                               .limit = arguments->limit == MT_NO_LIMIT ? MT_DEFAULT_HITS
                                                                        : arguments->limit};
    const char *spec = arguments->engine.roots_spec;
    const mt_collection_info *old, *new = NULL;
    const mt_evaluation *found = NULL;
    mt_code rc;
    if (!(rc = mt_mirror_create(engine, request.old_collection, arguments->sources.items[0], spec,
                                &old, err)) &&
        !(rc = read_queries(arguments, old, &request, err)) &&
        !(rc = mt_mirror_create(engine, request.new_collection, arguments->sources.items[1], spec,
                                &new, err)) &&
        !(rc = mt_evaluate(engine, &request, &found, err)))
        rc = print_evaluation(arguments, found, request.limit, err);
    /* As it is printed, so that a mean of 0.9 passes a gate of 0.9. */
    if (!rc && (arguments->found = (float)found->overlap < (float)arguments->min_overlap))
        mt_say("the overlap, %g, is below --min-overlap %g", found->overlap,
               arguments->min_overlap);
    if (!rc && found->empty == found->count) {
        mt_say("no query has a hit, so nothing was compared");
        arguments->found = arguments->min_overlap > 0;
    }
    mt_free(found);
    mt_free(old);
    mt_free(new);
    return rc;
}

mt_code mt_command_eval(mt_arguments *arguments, mt_err *err)
{
    MT_TRY(mt_expect_sources(arguments, 2, err));
    if (!arguments->vectors)
        return mt_fail(err, MT_EPARAM, "give the queries with --vectors FILE");
    arguments->engine.on_demand = false; /* Indexes are built only for what is loaded. */
    return mt_with_engine(arguments, eval, err);
}
