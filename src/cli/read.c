/* The count and query commands. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/rows.h"
#include "cli/terminal.h"

static mt_code count(mt_arguments *arguments, mt_engine *engine, const mt_collection_info *mirror,
                     mt_err *err)
{
    mt_read read = mt_command_read(arguments, mirror);
    uint64_t rows;
    MT_TRY(mt_count(engine, &read, &rows, err));
    mt_ticker_stop();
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
    mt_read read = mt_command_read(arguments, mirror);
    if (!read.fields.count)
        read.fields = (mt_names){&all, 1};
    /* One row past the default tells whether the table was cut short. */
    bool by_default = arguments->limit == MT_NO_LIMIT && arguments->format == MT_FORMAT_TABLE;
    mt_result *result;
    mt_query_request request = {.limit = by_default ? MT_TABLE_ROWS + 1 : arguments->limit};
    MT_TRY(mt_query(engine, &read, &request, &result, err));
    mt_row_printer printer = mt_row_printer_start(arguments->format);
    mt_code rc =
        mt_row_printer_add(&printer, result, by_default ? MT_TABLE_ROWS : MT_NO_LIMIT, err);
    if (!(rc = mt_row_printer_finish(&printer, rc, err)) && by_default &&
        mt_result_describe(result)->rows > MT_TABLE_ROWS)
        mt_say(MT_TABLE_WAS_CUT, MT_TABLE_ROWS);
    mt_result_free(result);
    return rc;
}

mt_code mt_command_query(mt_arguments *arguments, mt_err *err)
{
    return mt_with_source(arguments, query, err);
}
