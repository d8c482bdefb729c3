/* The constants of an `in` or a containment test. Immutable once built. */
#pragma once

#include "base/arena.h"
#include "base/bitset.h"
#include "base/random.h"
#include "filter/datum.h"

typedef struct {
    mt_value *items; /* Distinct, in the order of their first mention. */
    size_t count;
    unsigned families; /* Of the items; see mt_family_of. */
    uint64_t seed;
    struct mt_set_slot *slots;
    size_t slot_mask;
    /* Where all items are integers that lie close together: a bit for each from `lowest` on, and
     * a clear one at `span`. */
    uint64_t *bitmap;
    uint64_t lowest, span;
    /* A bit for each hash of an integer, or of a text's ending, that is there. Most look-ups end
     * here. */
    uint64_t *sieve;
    unsigned sieve_shift;
} mt_set;

/* A bit that values share if they can be compared. */
static inline unsigned mt_family_of(const mt_value *value)
{
    return 1U << (value->kind == MT_VALUE_REAL ? MT_VALUE_INT : value->kind);
}

/* The last 8 bytes, or all of a shorter text. It reads 8 bytes even then. */
static inline uint64_t mt_text_ending(mt_bytes text)
{
    uint64_t word;
    size_t size = text.size < sizeof word ? text.size : sizeof word;
    memcpy(&word, text.data + text.size - size, sizeof word);
    return word & ~(UINT64_MAX << 4 * size << 4 * size);
}

static inline uint64_t mt_set_sieve_bit(const mt_set *set, uint64_t word)
{
    return word * (set->seed | 1) >> set->sieve_shift;
}

static inline bool mt_set_may_hold(const mt_set *set, uint64_t word)
{
    return mt_bits_get(set->sieve, mt_set_sieve_bit(set, word));
}

/* Indexes set->items, and drops repeats from them. A seed that clients cannot guess keeps them
 * from choosing items that collide. A failure shows in the arena. */
void mt_set_build(mt_set *set, uint64_t seed, mt_arena *arena);

/* The place among the items of the one that equals the datum, or SIZE_MAX. */
size_t mt_set_find(const mt_set *set, const mt_datum *datum, mt_buffer *scratch);

/* The same, sooner, where all items have the type of the value. */
size_t mt_set_find_int(const mt_set *set, int64_t value);
size_t mt_set_find_text(const mt_set *set, mt_bytes text);

/* Bit i says whether values[i] is in a set of integers. */
uint64_t mt_set_test_ints(const mt_set *set, const int64_t values[64]);
