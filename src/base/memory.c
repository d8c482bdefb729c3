#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *mt_alloc_aligned(size_t size)
{
    bool huge = size >= 2 * HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, size ? size : 1))
        return NULL;
    if (huge) /* Only advice: filling and scanning are faster with fewer pages. */
        madvise(memory, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

size_t mt_memory_available(void)
{
    static const char *const limit_files[] = {"/sys/fs/cgroup/memory.max",
                                              "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    size_t available = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < MT_COUNT(limit_files); i++) {
        FILE *file = fopen(limit_files[i], "re");
        size_t limit;
        if (file && fscanf(file, "%zu", &limit) == 1)
            available = MT_MIN(available, limit);
        if (file)
            fclose(file);
    }
    return available;
}

bool mt_budget_reserve(mt_budget *budget, size_t bytes)
{
    size_t used = atomic_load(&budget->used);
    do {
        if (used > budget->limit || bytes > budget->limit - used)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

void mt_budget_settle(mt_budget *budget, size_t reserved, size_t used)
{
    atomic_fetch_add(&budget->used, used - reserved);
}
