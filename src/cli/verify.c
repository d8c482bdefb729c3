/* The verify command. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "cli/terminal.h"

static mt_code verify(mt_arguments *arguments, mt_engine *engine, mt_err *err)
{
    static const char *const header[] = {"severity", "file", "message", NULL};
    const mt_verdict *verdict;
    MT_TRY(mt_verify(
        engine,
        &(mt_verify_request){arguments->sources.items[0], .spec = arguments->engine.roots_spec},
        &verdict, err));
    mt_report r = {.format = arguments->format};
    if (verdict->finding_count || r.format == MT_FORMAT_CSV)
        mt_report_table(&r, NULL, true, header);
    r.by_line = true;
    for (const mt_finding *f = verdict->findings; f < verdict->findings + verdict->finding_count;
         f++) {
        mt_report_text(&r, f->code ? "problem" : "warning");
        mt_report_text(&r, f->file);
        mt_report_text(&r, f->message);
    }
    mt_code rc = mt_report_finish(&r, MT_OK, err);
    mt_say("checked %zu segments and %" PRIu64 " stored rows; problems: %zu, warnings: %zu",
           verdict->segments, verdict->stored_rows, verdict->problems,
           verdict->finding_count - verdict->problems);
    arguments->found = verdict->problems;
    mt_free(verdict);
    return rc;
}

mt_code mt_command_verify(mt_arguments *arguments, mt_err *err)
{
    MT_TRY(mt_expect_sources(arguments, 1, err));
    arguments->engine.cache_dir = NULL; /* It is the store's bytes that are in doubt. */
    return mt_with_engine(arguments, verify, err);
}
