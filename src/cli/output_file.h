/* A file that appears only when it is complete. "-", pipes and devices are written as they are. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

typedef struct {
    FILE *file;
    const char *path; /* With links followed. */
    char *unfinished; /* NULL if it is written in place. */
    bool existed;
} mt_output_file;

/* Finish it even after a failure. */
mt_code mt_output_file_open(const char *path, mt_arena *arena, mt_output_file *out, mt_err *err);

/* Puts it in place if rc is MT_OK, and removes it otherwise. Returns the outcome. */
mt_code mt_output_file_finish(mt_output_file *output, mt_code rc, mt_err *err);
