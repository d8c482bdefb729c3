/* The list command. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/report.h"

static mt_code list(mt_arguments *arguments, mt_engine *engine, mt_err *err)
{
    const mt_snapshot_list *found;
    MT_TRY(mt_snapshot_list_all(engine, arguments->sources.items[0], arguments->engine.roots_spec,
                                true, &found, err));
    static const char *const header[] = {"collection",  "snapshot", "created",
                                         "stored_rows", "source",   NULL};
    mt_report r = {.format = arguments->format};
    mt_report_table(&r, NULL, true, header);
    for (const mt_snapshot_info *s = found->items; s < found->items + found->count; s++) {
        if (s->problem) {
            mt_log(MT_LOG_WARNING, "not listed: %s", s->problem);
            continue;
        }
        mt_report_text(&r, s->collection);
        mt_report_text(&r, s->name);
        mt_report_text(&r, s->created);
        mt_report_number(&r, s->stored_rows);
        mt_report_text(&r, s->source);
    }
    if (found->count == 0)
        mt_log(MT_LOG_WARNING,
               "no snapshots/<collection ID>/metadata/<ID>.json lies under that prefix");
    mt_free(found);
    return mt_report_finish(&r, MT_OK, err);
}

mt_code mt_command_list(mt_arguments *arguments, mt_err *err)
{
    if (arguments->sources.count != 1)
        return mt_fail(err, MT_EPARAM, "give one PREFIX, a folder or URL, not %zu",
                       arguments->sources.count);
    return mt_with_engine(arguments, list, err);
}
