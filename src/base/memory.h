/* Large allocations, and the budget that decides how many of them stay. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Uninitialised, aligned to a cache line, and on huge pages if large enough. Release with free. */
void *mt_alloc_aligned(size_t size);

/* What the process may use: its control group's limit, or the machine's memory. */
size_t mt_memory_available(void);

typedef struct {
    size_t limit;
    atomic_size_t used;
} mt_budget;

/* Thread-safe. Takes the bytes only if they fit. */
bool mt_budget_reserve(mt_budget *budget, size_t bytes);

/* Corrects a reservation to what was really used, which may be nothing, or more. */
void mt_budget_settle(mt_budget *budget, size_t reserved, size_t used);
