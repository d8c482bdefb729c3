#include "query/places.h"

enum { DIGIT_BITS = 6 };

/* A radix sort, with digits so short that a few rows do not pay for many counts. */
mt_prospect *mt_sort_by_place(mt_prospect *items, mt_prospect *spare, size_t count)
{
    uint64_t varying = 0, mask = (1 << DIGIT_BITS) - 1;
    for (size_t i = 0; i < count; i++)
        varying |= mt_place_of(&items[i]) ^ mt_place_of(items);
    while (varying) {
        int shift = __builtin_ctzll(varying);
        varying &= ~(mask << shift);
        size_t starts[(1 << DIGIT_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(mt_place_of(&items[i]) >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[mt_place_of(&items[i]) >> shift & mask]++] = items[i];
        mt_prospect *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}
