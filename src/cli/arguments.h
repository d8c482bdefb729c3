/* The command line. */
#pragma once

#include "base/arena.h"
#include "mtable/mtable.h"

typedef enum { MT_FORMAT_TABLE, MT_FORMAT_JSONL, MT_FORMAT_CSV } mt_output_format;

/* Strings are NULL where the option was not given. */
typedef struct {
    mt_arena arena;
    bool help;
    mt_names sources;
    mt_options engine;
    const char *listen, *token_file, *spec;
    const char *filter, *field, *metric, *vectors, *like, *text;
    mt_names fields;
    size_t limit; /* MT_NO_LIMIT if not given. */
    mt_output_format format;
} mt_arguments;

typedef struct {
    const char *name;
    const char *summary;
    const char *synopsis;
    const char *options; /* Long names, each with a space before and after it. */
    const char *example;
    mt_code (*run)(mt_arguments *arguments, mt_err *err);
} mt_command;

/* argv[0] is the command's name. The caller releases the arena, even after a failure. */
mt_code mt_arguments_parse(const mt_command *command, int argc, char **argv, mt_arguments *out,
                           mt_err *err);
void mt_command_print_help(const mt_command *command);
