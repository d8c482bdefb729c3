/* Standard error while a command runs: its progress, its messages, and a clean end on a signal. */
#pragma once

#include "base/error.h"
#include "mtable/mtable.h"

/* Shows a line that counts up, if standard error is a terminal and the work takes a while. */
void mt_ticker_start(const char *command, mt_engine *engine);

/* Takes the line away for good. It may not have started. */
void mt_ticker_stop(void);

/* A line on standard error, after all that went to standard output. */
void mt_say(const char *format, ...) MT_PRINTF(1);

bool mt_is_colourful(void);

void mt_catch_interrupts(void);

/* The path, which may be NULL, lasts until the next call. */
void mt_remove_if_interrupted(const char *path);
