#pragma once

#include "base/text.h"
#include "cli/arguments.h"

mt_code mt_command_serve(mt_arguments *arguments, mt_err *err);
mt_code mt_command_list(mt_arguments *arguments, mt_err *err);
mt_code mt_command_inspect(mt_arguments *arguments, mt_err *err);
mt_code mt_command_count(mt_arguments *arguments, mt_err *err);
mt_code mt_command_query(mt_arguments *arguments, mt_err *err);
mt_code mt_command_search(mt_arguments *arguments, mt_err *err);

typedef mt_code mt_source_task(mt_arguments *arguments, mt_engine *engine,
                               const mt_collection_info *mirror, mt_err *err);

/* Opens the command's one source as a mirror that leaves no file behind, and runs the task on it.
 */
mt_code mt_with_source(mt_arguments *arguments, mt_source_task *task, mt_err *err);

static inline mt_read mt_command_read(const mt_arguments *arguments,
                                      const mt_collection_info *mirror)
{
    return (mt_read){.collection.name = mirror->name,
                     .filter.text = mt_text(arguments->filter),
                     .fields = arguments->fields};
}
