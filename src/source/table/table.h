/* A source that Milvus did not write: data files, and maybe files that delete rows from them. */
#pragma once

#include "source/fragment.h"

typedef struct {
    mt_group_file file;
    const char *recorded_path; /* As position deletes spell it. */
    const size_t *deletes;     /* Which delete files apply, in ascending order. */
    size_t delete_count;
    mt_bytes deleted; /* The numbers of rows that are known to be deleted, as int64. */
} mt_data_file;

/* Its rows delete the rows that equal them in these fields. Without any, they name a data file and
 * a position in it. */
typedef struct {
    mt_group_file file;
    const mt_field *fields; /* Delete files that compare the same fields share this. */
    size_t field_count;
} mt_delete_file;

typedef struct {
    const char *name;
    int64_t id;            /* Of the field that reads it. */
    const char *lacked_by; /* A file that should have it, or NULL. */
    const char *ragged_in; /* A file whose lists differ in length from the sampled ones. */
    mt_type type;          /* That suits its values, or those of its lists; MT_NONE if none does. */
    size_t length;         /* Of its lists, where the table's own schema fixes it. */
    bool is_list, is_half, is_decimal;
    bool is_settled; /* Something but nulls or the names of folders gave it its type. */
    bool in_words;   /* The name of a folder gives it a value that is no integer. */
} mt_table_column;

typedef struct {
    const char *identity; /* Stays the same as long as IDs keep their meaning. */
    mt_table_column *columns;
    size_t column_count;

    const char *file_format;
    mt_column_naming naming;
    mt_pairs former_names;
    mt_data_file *data_files;
    size_t data_file_count;
    mt_delete_file *delete_files;
    size_t delete_file_count;
} mt_table;

/* A fragment of the group's files, which are the table's. */
mt_fragment mt_table_fragment(const mt_table *table, mt_column_group *group);

/* NULL if there is none. */
const mt_table_column *mt_table_column_named(const mt_table *table, const char *name);

mt_code mt_table_check_files(size_t count, mt_err *err);
