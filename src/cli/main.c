#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

enum { EXIT_ERROR = 2, ALLOCATOR_ARENAS = 2 };

static const mt_command commands[] = {
    {"serve", "Serve snapshots to Milvus clients", "[[NAME=]SOURCE ...] [options]",
     " listen data-dir lend-credentials token-file refresh-timeout job-retention iterator-timeout "
     "vectors-in-memory ",
     "--allow /backups/milvus", mt_command_serve},
    {"list", "Find the snapshots under a folder or bucket", "PREFIX [options]", " format ",
     "s3://backups/milvus", mt_command_list},
    {"inspect", "Show a snapshot's schema, segments and rows", "SOURCE [options]", " format ",
     "snapshot.json", mt_command_inspect},
    {"count", "Count a snapshot's live rows", "SOURCE [options]", " filter format ",
     "snapshot.json --filter 'year >= 2020'", mt_command_count},
    {"query", "List a snapshot's live rows, by key", "SOURCE [options]",
     " filter fields limit format ",
     "snapshot.json --filter 'id in [1, 2]' --fields title --format jsonl", mt_command_query},
    {"search", "Find the rows nearest to a vector or a text",
     "SOURCE (--vectors FILE | --like KEY | --text TEXT) [options]",
     " vectors like text field metric filter fields limit format ",
     "snapshot.json --like 42 --limit 5", mt_command_search},
};

static void print_overview(FILE *out)
{
    fputs("mtable makes a Milvus snapshot searchable where it lies.\n\nusage: mtable COMMAND "
          "[--help]\n\n",
          out);
    for (size_t i = 0; i < MT_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nSOURCE is the path or URL of a snapshot's metadata JSON:\n  .../snapshots/<collection "
          "ID>/metadata/<ID>.json\n",
          out);
}

mt_code mt_with_source(mt_arguments *arguments, mt_source_task *task, mt_err *err)
{
    if (arguments->sources.count != 1)
        return mt_fail(err, MT_EPARAM, "give one SOURCE, a snapshot's metadata JSON, not %zu",
                       arguments->sources.count);
    arguments->engine.allow_roots_of = arguments->sources;
    arguments->engine.on_demand = true;
    mt_engine *engine;
    const mt_collection_info *mirror = NULL;
    mt_code rc;
    if (!(rc = mt_open(&arguments->engine, &engine, err)) &&
        !(rc = mt_mirror_create(engine, (mt_ref){0}, arguments->sources.items[0],
                                arguments->engine.roots_spec, &mirror, err)))
        rc = task(arguments, engine, mirror, err);
    mt_free(mirror);
    fflush(stdout); /* The answer does not wait for the cache to be written. */
    mt_close(engine);
    return rc;
}

static mt_code run(int argc, char **argv, mt_err *err)
{
    for (const mt_command *command = commands; command < commands + MT_COUNT(commands); command++) {
        if (strcmp(argv[0], command->name) != 0)
            continue;
        mt_arguments arguments;
        mt_code rc = mt_arguments_parse(command, argc, argv, &arguments, err);
        if (!rc && arguments.help)
            mt_command_print_help(command);
        else if (!rc)
            rc = command->run(&arguments, err);
        mt_arena_release(&arguments.arena);
        return rc;
    }
    if (strcmp(argv[0], "--version") == 0)
        printf("mtable %s\n", mt_version_text());
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
             strcmp(argv[0], "help") == 0)
        print_overview(stdout);
    else
        return mt_fail(err, MT_EPARAM, "unknown command \"%.100s\"; see mtable --help", argv[0]);
    return MT_OK;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    /* Each of the allocator's arenas keeps what its threads freed, which --memory cannot count. */
    mallopt(M_ARENA_MAX, ALLOCATOR_ARENAS);
    mt_err err;
    mt_code rc = run(argc - 1, argv + 1, &err);
    if (!rc && (fflush(stdout) || ferror(stdout)))
        rc = mt_fail(&err, MT_EIO, "standard output: %s", strerror(errno));
    if (rc)
        fprintf(stderr, "mtable: %s\n", err.message);
    return rc ? EXIT_ERROR : 0;
}
