/* The list command. */
#include <inttypes.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/grid.h"

static const char *const HEADER[] = {"collection", "snapshot", "created", "stored_rows", "source"};
enum { ROWS_COLUMN = 3 };

static void add_snapshot(const mt_snapshot_info *s, mt_grid *grid, mt_buffer *line)
{
    const char *cells[] = {s->collection, s->name, s->created, NULL, s->source};
    for (size_t i = 0; i < MT_COUNT(cells); i++) {
        if (line)
            mt_buffer_format(line, "%c\"%s\":", i ? ',' : '{', HEADER[i]);
        if (line && i == ROWS_COLUMN)
            mt_buffer_format(line, "%" PRIu64, s->stored_rows);
        else if (line)
            mt_json_quote(mt_text(cells[i]), line);
        else if (i == ROWS_COLUMN)
            mt_grid_add_number(grid, s->stored_rows);
        else
            mt_grid_add_text(grid, cells[i]);
    }
    if (line) {
        mt_buffer_add_byte(line, '}');
        mt_print_line(line);
    } else {
        mt_grid_end_row(grid);
    }
}

static mt_code print_list(const mt_snapshot_list *list, mt_output_format format, mt_err *err)
{
    mt_grid grid = {.csv = format == MT_FORMAT_CSV};
    mt_buffer line = {0};
    if (format != MT_FORMAT_JSONL) {
        for (size_t i = 0; i < MT_COUNT(HEADER); i++)
            mt_grid_add_text(&grid, HEADER[i]);
        mt_grid_end_row(&grid);
    }
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].problem)
            mt_log(MT_LOG_WARNING, "not listed: %s", list->items[i].problem);
        else
            add_snapshot(&list->items[i], &grid, format == MT_FORMAT_JSONL ? &line : NULL);
    }
    mt_code rc = mt_buffer_check(&line, err);
    mt_buffer_free(&line);
    return mt_grid_finish(&grid, rc, err);
}

mt_code mt_command_list(mt_arguments *arguments, mt_err *err)
{
    if (arguments->sources.count != 1)
        return mt_fail(err, MT_EPARAM, "give one PREFIX, a folder or URL, not %zu",
                       arguments->sources.count);
    arguments->engine.allow_roots_of = arguments->sources;
    arguments->engine.on_demand = true;
    mt_engine *engine;
    const mt_snapshot_list *list = NULL;
    mt_code rc;
    if (!(rc = mt_open(&arguments->engine, &engine, err)) &&
        !(rc = mt_snapshot_list_all(engine, arguments->sources.items[0],
                                    arguments->engine.roots_spec, &list, err)))
        rc = print_list(list, arguments->format, err);
    if (!rc && list->count == 0)
        mt_log(MT_LOG_WARNING,
               "no snapshots/<collection ID>/metadata/<ID>.json lies under that prefix");
    mt_free(list);
    mt_close(engine);
    return rc;
}
