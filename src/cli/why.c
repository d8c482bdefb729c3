/* The why command. */
#include "cli/commands.h"
#include "cli/report.h"

static void add_copy(mt_report *r, const char *source, const mt_key_history *history,
                     const mt_stored_copy *copy)
{
    mt_report_text(r, history->snapshot);
    mt_report_value(r, history->key);
    mt_report_text(r, copy->state);
    mt_report_value(r, (mt_value){MT_VALUE_BOOL, .boolean = copy->visible});
    mt_report_text(r, copy->inserted);
    mt_report_text(r, copy->hidden_at);
    mt_report_text(r, copy->segment);
    mt_report_text(r, copy->partition);
    mt_report_value(
        r, (mt_value){copy->segment ? MT_VALUE_INT : MT_VALUE_NULL, .integer = (int64_t)copy->row});
    mt_report_text(r, copy->hidden_by);
    mt_report_text(r, source);
}

static mt_code why(mt_arguments *arguments, mt_engine *engine, mt_err *err)
{
    static const char *const header[] = {"snapshot", "id",        "state",   "visible",
                                         "inserted", "hidden_at", "segment", "partition",
                                         "row",      "hidden_by", "source",  NULL};
    mt_report r = {.format = arguments->format};
    mt_code rc = MT_OK;
    for (size_t s = 0; !rc && s < arguments->sources.count; s++) {
        const mt_key_history *history;
        if (!(rc = mt_why(engine, arguments->sources.items[s], arguments->engine.roots_spec,
                          arguments->like, &history, err)) &&
            s == 0)
            mt_report_table(&r, NULL, true, header);
        for (size_t i = 0; !rc && i < history->count; i++)
            add_copy(&r, arguments->sources.items[s], history, &history->copies[i]);
        mt_free(history);
    }
    return mt_report_finish(&r, rc, err);
}

mt_code mt_command_why(mt_arguments *arguments, mt_err *err)
{
    if (arguments->sources.count < 2)
        return mt_fail(err, MT_EPARAM, "give a KEY, and then one SOURCE or more");
    arguments->like = *arguments->sources.items++;
    arguments->sources.count--;
    return mt_with_engine(arguments, why, err);
}
