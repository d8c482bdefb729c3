/* Open addressing, at most half full. A slot holds a hash above 1 + a number, or 0. */
#include "base/intern.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

enum { FIRST_CAPACITY = 16 };

mt_bytes mt_intern_at(const mt_intern *table, size_t number)
{
    const size_t *ends = (const size_t *)table->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    return (mt_bytes){table->bytes.data + start, ends[number] - start};
}

static uint64_t *probe(const mt_intern *table, mt_bytes string, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        uint64_t *slot = &table->slots[i & (table->capacity - 1)];
        if (!*slot || (*slot >> 32 == hash &&
                       mt_bytes_equal(mt_intern_at(table, (uint32_t)*slot - 1), string)))
            return slot;
    }
}

static bool grow(mt_intern *table)
{
    size_t capacity = MT_MAX(2 * table->capacity, (size_t)FIRST_CAPACITY);
    uint64_t *slots = capacity <= UINT32_MAX ? calloc(capacity, sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        size_t at = table->slots[i] >> 32;
        while (table->slots[i] && slots[at & (capacity - 1)])
            at++;
        if (table->slots[i])
            slots[at & (capacity - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

size_t mt_intern_add(mt_intern *table, mt_bytes string)
{
    if (table->failed || (table->failed = 2 * table->count >= table->capacity && !grow(table)))
        return SIZE_MAX;
    uint64_t hash = mt_hash(string) >> 32, *slot = probe(table, string, hash);
    if (!*slot) {
        mt_buffer_add(&table->bytes, string.data, string.size);
        mt_buffer_add(&table->ends, &table->bytes.size, sizeof table->bytes.size);
        if ((table->failed = table->bytes.failed || table->ends.failed))
            return SIZE_MAX;
        *slot = hash << 32 | ++table->count;
    }
    return (size_t)(uint32_t)*slot - 1;
}

size_t mt_intern_find(const mt_intern *table, mt_bytes string)
{
    return table->count ? (size_t)(uint32_t)*probe(table, string, mt_hash(string) >> 32) - 1
                        : SIZE_MAX;
}

/* Most comparisons end at the first bytes, without a visit to the strings. */
typedef struct {
    uint64_t start;
    uint32_t number;
} entry;

static int compare_entries(const void *a, const void *b, void *table)
{
    const entry *x = a, *y = b;
    return x->start != y->start
               ? MT_ORDER(x->start, y->start)
               : mt_bytes_compare(mt_intern_at(table, x->number), mt_intern_at(table, y->number));
}

uint32_t *mt_intern_sorted(const mt_intern *table)
{
    entry *entries = calloc(table->count + 1, sizeof *entries);
    uint32_t *numbers = entries ? calloc(table->count + 1, sizeof *numbers) : NULL;
    for (uint32_t i = 0; numbers && i < table->count; i++) {
        mt_bytes string = mt_intern_at(table, i);
        memcpy(&entries[i].start, string.data, MT_MIN(string.size, sizeof entries[i].start));
        entries[i] = (entry){__builtin_bswap64(entries[i].start), i};
    }
    if (numbers)
        qsort_r(entries, table->count, sizeof *entries, compare_entries, (void *)table);
    for (size_t i = 0; numbers && i < table->count; i++)
        numbers[i] = entries[i].number;
    free(entries);
    return numbers;
}

void mt_intern_free(mt_intern *table)
{
    mt_buffer_free(&table->bytes);
    mt_buffer_free(&table->ends);
    free(table->slots);
    *table = (mt_intern){0};
}
