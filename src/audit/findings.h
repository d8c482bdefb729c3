/* What is wrong with a source, by file. Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/intern.h"
#include "mtable/audit.h"

/* Starts as {PTHREAD_MUTEX_INITIALIZER, arena}. */
typedef struct {
    pthread_mutex_t lock;
    mt_arena *arena;
    mt_finding *items;
    size_t count;
    mt_intern files;
} mt_findings;

/* Takes the outcome of reading a file. Damage is noted and gives MT_OK. A failure that says nothing
 * about the file, such as the network's, is given back. */
mt_code mt_findings_note(mt_findings *findings, const char *file, mt_code outcome, mt_err *err);
mt_code mt_findings_warn(mt_findings *findings, const char *file, const char *message, mt_err *err);
bool mt_findings_name(mt_findings *findings, const char *file);

/* Frees all but what is in the arena. */
void mt_findings_close(mt_findings *findings, mt_verdict *out);
