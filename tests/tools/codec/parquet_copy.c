/* parquet_copy (--required | --optional) IN OUT: rewrites a file of flat columns with our writer.
 */
#include <stdio.h>

#include "base/text.h"
#include "codec/parquet/writer.h"
#include "model/column.h"

static mt_code rewrite(const mt_parquet *file, bool optional, mt_arena *arena, mt_buffer *out,
                       mt_err *err)
{
    size_t count = mt_parquet_leaf_count(file);
    mt_column *columns = MT_NEW(arena, mt_column, count);
    mt_parquet_output *outputs = MT_NEW(arena, mt_parquet_output, count);
    MT_TRY(mt_arena_check(arena, err));
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < count; i++) {
        outputs[i] =
            (mt_parquet_output){*mt_parquet_leaf_at(file, i), optional, .values = &columns[i]};
        rc = mt_parquet_column_init(&outputs[i].leaf, &columns[i])
                 ? mt_parquet_read(file, i, 0, mt_parquet_group_count(file), &columns[i], err)
                 : mt_out_of_memory(err);
    }
    if (!rc)
        rc = mt_parquet_write(outputs, count, 0, out, err);
    for (size_t i = 0; i < count; i++)
        mt_column_free(&columns[i]);
    return rc;
}

static mt_code save(const char *path, mt_bytes content, mt_err *err)
{
    FILE *file = fopen(path, "wbe");
    bool written = file && fwrite(content.data, 1, content.size, file) == content.size;
    if ((file && fclose(file) != 0) || !written)
        return mt_fail(err, MT_EIO, "%s: cannot be written", path);
    return MT_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    mt_store *store = NULL;
    mt_parquet *file = NULL;
    mt_arena arena = {0};
    mt_buffer out = {0};
    mt_object object;
    mt_err err;
    bool failed = mt_local_store_open((mt_names){(const char *[]){"/"}, 1}, &store, &err) ||
                  mt_store_stat(store, argv[2], &arena, &object, &err) ||
                  mt_parquet_open(store, &object, 0, &file, &err) ||
                  rewrite(file, strcmp(argv[1], "--optional") == 0, &arena, &out, &err) ||
                  save(argv[3], mt_buffer_bytes(&out), &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    mt_buffer_free(&out);
    mt_parquet_close(file);
    mt_arena_release(&arena);
    mt_store_close(store);
    return failed;
}
