/* Open addressing, at most half full. */
#include "filter/set.h"

#include "base/bitset.h"
#include "base/hash.h"
#include "base/vectorised.h"
#include "filter/filter.h"

/* A bitmap may take as much room as the table does, or this much. */
enum { SMALL_BITMAP_BITS = 4096, SIEVE_BITS_PER_SLOT = 16 };

typedef struct mt_set_slot {
    uint64_t hash;
    size_t place; /* Among the items, from 1; 0 in a free slot. */
} slot;

/* One to one, so that equal hashes mean equal integers. */
static uint64_t hash_int(const mt_set *set, int64_t value)
{
    return mt_scramble((uint64_t)value ^ set->seed);
}

static uint64_t hash_text(const mt_set *set, mt_bytes text)
{
    return XXH3_64bits_withSeed(text.data, text.size, set->seed);
}

static uint64_t hash_of(const mt_set *set, const mt_datum *datum, int levels, mt_buffer *scratch)
{
    const mt_value *value = &datum->value;
    uint64_t hash = set->seed;
    switch (value->kind) {
    case MT_VALUE_BOOL: return hash_int(set, value->boolean);
    case MT_VALUE_INT: return hash_int(set, value->integer);
    case MT_VALUE_TEXT: return hash_text(set, value->text);
    case MT_VALUE_REAL:
        if (mt_real_fits_int(value->real) && (double)(int64_t)value->real == value->real)
            return hash_int(set, (int64_t)value->real);
        memcpy(&hash, &value->real, sizeof hash);
        return hash_int(set, (int64_t)hash);
    case MT_VALUE_LIST:
        for (mt_datum list = *datum, item; levels && mt_datum_next(&list, scratch, &item);)
            hash = mt_scramble(hash + hash_of(set, &item, levels - 1, scratch));
        return hash;
    default: return hash;
    }
}

/* Recurses no deeper than the constant nests. */
static bool equals(const mt_value *constant, const mt_datum *datum, mt_buffer *scratch)
{
    if (constant->kind != MT_VALUE_LIST || datum->value.kind != MT_VALUE_LIST)
        return mt_value_order(constant, &datum->value) == MT_EQUAL;
    mt_datum list = *datum, item;
    for (size_t i = 0; i < constant->list.count; i++)
        if (!mt_datum_next(&list, scratch, &item) ||
            !equals(&constant->list.items[i], &item, scratch))
            return false;
    return !mt_datum_next(&list, scratch, &item);
}

/* The slot that holds the datum, or the free one where it belongs. */
static slot *probe(const mt_set *set, const mt_datum *datum, mt_buffer *scratch, uint64_t *hash)
{
    *hash = hash_of(set, datum, MT_FILTER_MAX_DEPTH, scratch);
    for (size_t i = *hash;; i++) {
        slot *at = &set->slots[i & set->slot_mask];
        if (!at->place || (at->hash == *hash && equals(&set->items[at->place - 1], datum, scratch)))
            return at;
    }
}

static void add_sieve(mt_set *set, mt_arena *arena)
{
    size_t bits = (set->slot_mask + 1) * SIEVE_BITS_PER_SLOT;
    set->sieve_shift = 64 - (unsigned)__builtin_ctzll(bits);
    set->sieve = MT_NEW(arena, uint64_t, mt_bits_words(bits));
    for (size_t i = 0; set->sieve && i < set->count; i++) {
        const mt_value *item = &set->items[i];
        uint64_t word = item->kind == MT_VALUE_INT ? (uint64_t)item->integer : 0;
        size_t size = item->kind == MT_VALUE_TEXT ? MT_MIN(item->text.size, sizeof word) : 0;
        if (size)
            memcpy(&word, item->text.data + item->text.size - size, size);
        mt_bits_set(set->sieve, mt_set_sieve_bit(set, word));
    }
}

static void add_bitmap(mt_set *set, mt_arena *arena)
{
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; i < set->count; i++) {
        if (set->items[i].kind != MT_VALUE_INT)
            return;
        lowest = MT_MIN(lowest, set->items[i].integer);
        highest = MT_MAX(highest, set->items[i].integer);
    }
    uint64_t reach = (uint64_t)highest - (uint64_t)lowest;
    if (set->count < 2 || reach >= MT_MAX(SMALL_BITMAP_BITS, 8 * sizeof(slot) * set->slot_mask))
        return;
    set->lowest = (uint64_t)lowest;
    set->span = reach + 1;
    set->bitmap = MT_NEW(arena, uint64_t, mt_bits_words(set->span + 1));
    for (size_t i = 0; set->bitmap && i < set->count; i++)
        mt_bits_set(set->bitmap, (uint64_t)set->items[i].integer - set->lowest);
}

void mt_set_build(mt_set *set, uint64_t seed, mt_arena *arena)
{
    size_t given = set->count, capacity = 1;
    /* A sparse table spares most misses a second probe, and costs little while it is small. */
    while (capacity < given * (given < 4096 ? 8 : 2))
        capacity *= 2;
    if (!(set->slots = MT_NEW(arena, slot, capacity)))
        return;
    set->slot_mask = capacity - 1;
    set->seed = seed;
    set->count = 0;
    mt_buffer unused = {0}; /* Only JSON needs scratch. */
    for (size_t i = 0; i < given; i++) {
        mt_datum item = {.value = set->items[i]};
        uint64_t hash;
        slot *at = probe(set, &item, &unused, &hash);
        if (at->place)
            continue;
        set->items[set->count++] = item.value;
        set->families |= mt_family_of(&item.value);
        *at = (slot){hash, set->count};
    }
    add_bitmap(set, arena);
    add_sieve(set, arena);
}

size_t mt_set_find(const mt_set *set, const mt_datum *datum, mt_buffer *scratch)
{
    if (!(set->families & mt_family_of(&datum->value)))
        return SIZE_MAX;
    if (set->count == 1)
        return equals(set->items, datum, scratch) ? 0 : SIZE_MAX;
    uint64_t hash;
    return probe(set, datum, scratch, &hash)->place - 1;
}

static inline size_t find_int_by_hash(const mt_set *set, uint64_t hash)
{
    size_t at = hash & set->slot_mask;
    while (set->slots[at].place && set->slots[at].hash != hash)
        at = (at + 1) & set->slot_mask;
    return set->slots[at].place - 1;
}

size_t mt_set_find_int(const mt_set *set, int64_t value)
{
    if (set->count == 1)
        return set->items->integer == value ? 0 : SIZE_MAX;
    return find_int_by_hash(set, hash_int(set, value));
}

size_t mt_set_find_text(const mt_set *set, mt_bytes text)
{
    if (set->count == 1)
        return mt_bytes_equal(set->items->text, text) ? 0 : SIZE_MAX;
    uint64_t hash = hash_text(set, text);
    for (size_t i = hash;; i++) {
        const slot *at = &set->slots[i & set->slot_mask];
        if (!at->place ||
            (at->hash == hash && mt_bytes_equal(set->items[at->place - 1].text, text)))
            return at->place - 1;
    }
}

VECTORISED uint64_t mt_set_test_ints(const mt_set *set, const int64_t values[64])
{
    uint64_t found = 0;
    if (set->bitmap) {
        for (size_t i = 64; i--;) {
            uint64_t bit = (uint64_t)values[i] - set->lowest;
            found = found << 1 | mt_bits_get(set->bitmap, MT_MIN(bit, set->span));
        }
        return found;
    }
    for (size_t i = 64; i--;)
        found = found << 1 | mt_set_may_hold(set, (uint64_t)values[i]);
    for (uint64_t left = found; left; left &= left - 1)
        if (find_int_by_hash(set, hash_int(set, values[__builtin_ctzll(left)])) == SIZE_MAX)
            found ^= left & (0 - left);
    return found;
}
