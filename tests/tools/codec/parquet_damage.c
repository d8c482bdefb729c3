/* parquet_damage SEED ROUNDS FILE ...
 *
 * Reads truncated and garbled copies of each file, and prints how many were refused and how many
 * were read. Fails unless each ends in a refusal or in well-formed columns of the full length. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "codec/parquet/parquet.h"
#include "model/column.h"

static const char ADDRESS[] = "damaged.parquet";

static size_t random_below(uint64_t *state, size_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(*state >> 33) % limit;
}

static bool is_well_formed(const mt_column *column, uint64_t rows)
{
    if (column->rows != rows)
        return false;
    if (column->layout == MT_LAYOUT_FIXED)
        return rows * column->width <= column->data_capacity;
    for (size_t row = 0; row < rows; row++) {
        int64_t size = column->offsets[row + 1] - column->offsets[row];
        if (size < 0 || (size && mt_column_is_null(column, row)))
            return false;
    }
    uint64_t end = (uint64_t)column->offsets[rows];
    return column->child ? is_well_formed(column->child, end) : end <= column->data_capacity;
}

static mt_code read_leaf(const mt_parquet *file, size_t leaf, mt_err *err)
{
    size_t groups = mt_parquet_group_count(file);
    mt_column column;
    if (!mt_parquet_column_init(mt_parquet_leaf_at(file, leaf), &column))
        return mt_out_of_memory(err);
    mt_code rc = mt_parquet_read(file, leaf, 0, groups, &column, err);
    if (!rc && !is_well_formed(&column, mt_parquet_group_start(file, groups)))
        rc = mt_fail(err, MT_EINTERNAL, "leaf %zu is malformed", leaf);
    mt_column_free(&column);
    return rc;
}

static mt_code read_file(mt_bytes content, bool through_store, mt_err *err)
{
    mt_object object = {ADDRESS, "", .size = content.size};
    mt_parquet *file = NULL;
    mt_store *store;
    MT_TRY(mt_memory_store_open(&store, err));
    mt_code rc = store->ops->put(store, ADDRESS, content, err);
    if (!rc)
        rc = through_store ? mt_parquet_open(store, &object, 0, &file, err)
                           : mt_parquet_open_bytes(content, &file, err);
    for (size_t leaf = 0; !rc && leaf < mt_parquet_leaf_count(file); leaf++)
        rc = read_leaf(file, leaf, err);
    mt_parquet_close(file);
    mt_store_close(store);
    if (rc && through_store && !mt_starts_with(err->message, ADDRESS))
        return mt_fail(err, MT_EINTERNAL, "no address in: %s", err->message);
    return rc;
}

static void garble(uint8_t *bytes, size_t size, uint64_t *random)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    for (size_t left = 1 + random_below(random, 3); left; left--) {
        size_t at = random_below(random, size);
        switch (random_below(random, 4)) {
        case 0: bytes[at] = extremes[random_below(random, sizeof extremes)]; break;
        case 1: memset(bytes + at, 0xff, MT_MIN(size - at, 4)); break; /* A huge varint. */
        default: bytes[at] ^= (uint8_t)(1U << random_below(random, 8));
        }
    }
}

/* Each copy has an allocation of its own size, so that a sanitizer sees any overrun. */
static mt_code read_damaged(mt_bytes whole, uint64_t round, uint64_t *random, mt_err *err)
{
    bool cut_end = round % 8 == 0, cut_middle = round % 8 == 1;
    size_t size = cut_end || cut_middle ? 1 + random_below(random, whole.size - 1) : whole.size;
    uint8_t *copy = malloc(size);
    if (!copy)
        return mt_out_of_memory(err);
    size_t head = cut_middle ? random_below(random, size) : size;
    memcpy(copy, whole.data, head);
    memcpy(copy + head, whole.data + whole.size - (size - head), size - head);
    if (size == whole.size)
        garble(copy, size, random);
    mt_code rc = read_file((mt_bytes){copy, size}, random_below(random, 2), err);
    free(copy);
    return cut_end && !rc ? mt_fail(err, MT_EINTERNAL, "a truncated file was read") : rc;
}

static mt_code try_file(mt_bytes whole, uint64_t seed, uint64_t rounds, mt_err *err)
{
    MT_TRY(read_file(whole, true, err));
    uint64_t refused = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        mt_code rc = read_damaged(whole, round, &seed, err);
        /* Damage can also spell out a feature that is refused by name. */
        if (rc == MT_ECORRUPT || (rc == MT_EPARAM && strstr(err->message, "not supported")))
            refused++;
        else if (rc)
            return mt_wrap(err, "round %" PRIu64, round);
    }
    printf("%" PRIu64 " %" PRIu64 "\n", refused, rounds - refused);
    return MT_OK;
}

int main(int argc, char **argv)
{
    uint64_t seed, rounds;
    mt_store *store;
    mt_err err;
    if (argc < 3 || !mt_parse_uint64(argv[1], &seed) || !mt_parse_uint64(argv[2], &rounds) ||
        mt_local_store_open((mt_names){(const char *[]){"/"}, 1}, &store, &err))
        return 2;
    bool failed = false;
    for (int i = 3; !failed && i < argc; i++) {
        mt_arena arena = {0};
        mt_bytes whole;
        failed = mt_store_get(store, argv[i], UINT32_MAX, &arena, &whole, &err) ||
                 try_file(whole, seed + (uint64_t)i, rounds, &err);
        if (failed)
            fprintf(stderr, "%s: %s\n", argv[i], err.message);
        mt_arena_release(&arena);
    }
    mt_store_close(store);
    return failed;
}
