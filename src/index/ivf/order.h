/* Gives a query's lists from the nearest on. Few are needed, so they are sorted in waves. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MT_LARGEST_WAVE = 256, MT_LIST_BITS = 14 };

typedef struct {
    int32_t *keys; /* Of each list: the leading bits of its cost, and then its number. */
    size_t count, wave_size;
    int32_t passed; /* The keys up to this have been in a wave. */
    size_t left;
} mt_list_order;

/* The keys, count and wave size are set. Leaves out the lists that have no rows. */
void mt_list_order_begin(mt_list_order *order, const float *costs, float least,
                         const uint32_t *rows);

/* Gives how many are in the next wave; 0 after the last. */
size_t mt_list_order_next(mt_list_order *order, uint16_t wave[MT_LARGEST_WAVE]);
