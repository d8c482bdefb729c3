/* The smallest few of many floats, each with a tag. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    float value;
    uint32_t tag;
} mt_tagged;

/* The first item is the largest. */
typedef struct {
    mt_tagged *items;
    size_t count;
} mt_heap;

static inline void mt_heap_clear(mt_heap heap)
{
    for (size_t i = 0; i < heap.count; i++)
        heap.items[i] = (mt_tagged){INFINITY, UINT32_MAX};
}

static inline void mt_heap_offer(mt_heap heap, mt_tagged item)
{
    if (!(item.value < heap.items->value))
        return;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap.count; at = child) {
        child += child + 1 < heap.count && heap.items[child + 1].value > heap.items[child].value;
        if (heap.items[child].value <= item.value)
            break;
        heap.items[at] = heap.items[child];
    }
    heap.items[at] = item;
}
