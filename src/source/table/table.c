#include "source/table/table.h"

#include <string.h>

#include "mtable/requests.h"

mt_fragment mt_table_fragment(const mt_table *table, mt_column_group *group)
{
    mt_fragment fragment = {group->files->object.address, MT_DEFAULT_PARTITION,
                            .files = {group, .group_count = 1}, .naming = table->naming,
                            table->former_names};
    group->format = table->file_format;
    for (size_t i = 0; i < group->file_count; i++)
        fragment.rows += group->files[i].end - group->files[i].start;
    return fragment;
}

const mt_table_column *mt_table_column_named(const mt_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

mt_code mt_table_check_files(size_t count, mt_err *err)
{
    return count > MT_MAX_FILES
               ? mt_fail(err, MT_ETOOLARGE, "the table has more than %d files", MT_MAX_FILES)
               : MT_OK;
}
