/* Finds what a misspelt name may have meant. */
#pragma once

#include <stddef.h>

/* Starts as {.typed = ...}. */
typedef struct {
    const char *typed;
    const char *best; /* NULL while nothing is near. */
    size_t distance;
    char text[300];
} mt_suggestion;

void mt_suggestion_consider(mt_suggestion *suggestion, const char *name);

/* "; did you mean <prefix><best>?", or "". */
const char *mt_suggestion_text(mt_suggestion *suggestion, const char *prefix);
