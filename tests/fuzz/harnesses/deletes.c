/* A delete log, in a binlog or not. The first byte picks the type of the keys. */
#include "codec/delete_log.h"
#include "files.h"

void fuzz(mt_bytes input)
{
    mt_delete_rows rows = mt_delete_rows_empty(fuzz_take_byte(&input) % 2 ? MT_VARCHAR : MT_INT64);
    mt_delete_log log = {0};
    mt_store *store = fuzz_store_of(input, &log.object);
    mt_err err;
    if (fuzz_accepted(mt_delete_log_read(store, &log, &rows, &err), &err)) {
        fuzz_touch_column(&rows.keys, rows.timestamps.rows);
        fuzz_touch_column(&rows.timestamps, rows.keys.rows);
    }
    mt_delete_rows_free(&rows);
    mt_store_close(store);
}
