#include "index/ivf/lists.h"

#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/memory.h"
#include "base/vectorised.h"

static const uint32_t NO_ROW = UINT32_MAX;

static size_t block_size(const mt_quantiser_shape *shape)
{
    return MT_BLOCK_LANES * (mt_quantiser_code_size(shape) + 2 * sizeof(float));
}

size_t mt_lists_memory(const mt_quantiser_shape *shape, size_t members, size_t rows)
{
    size_t blocks = rows / MT_BLOCK_LANES + shape->list_count + 1;
    return blocks * (block_size(shape) + (MT_BLOCK_LANES + 1) * sizeof(uint32_t)) +
           (rows + 64 * members) * sizeof(uint32_t);
}

static void place(const mt_lists *lists, const mt_record *record, size_t code_size, size_t slot,
                  uint32_t row)
{
    size_t block = slot / MT_BLOCK_LANES, lane = slot % MT_BLOCK_LANES;
    uint8_t *bytes = lists->blocks + block * lists->block_size + mt_block_lane(lane);
    for (size_t i = 0; i < code_size; i++)
        bytes[i * MT_BLOCK_LANES] = record->code[i];
    mt_lists_terms(lists, block)[lane] = record->term;
    mt_lists_terms(lists, block)[MT_BLOCK_LANES + lane] = record->factor;
    lists->rows[slot] = row;
    lists->slots[row] = (uint32_t)slot;
}

/* Leaves each list's first slot in `next`. False when memory runs out. */
static bool make_room(mt_lists *lists, size_t *next)
{
    for (size_t list = 0; list < lists->list_count; list++)
        lists->firsts[list + 1] =
            lists->firsts[list] + (uint32_t)((next[list] + MT_BLOCK_LANES - 1) / MT_BLOCK_LANES);
    size_t blocks = lists->firsts[lists->list_count];
    if (!(lists->blocks = mt_alloc_aligned(blocks * lists->block_size)) ||
        !(lists->rows = mt_alloc_rows(blocks * MT_BLOCK_LANES * sizeof *lists->rows)))
        return false;
    for (size_t list = 0; list < lists->list_count; list++) {
        size_t last = (size_t)lists->firsts[list + 1] - 1;
        for (size_t lane = 0; next[list] && lane < MT_BLOCK_LANES; lane++) {
            if (lane == 0)
                memset(lists->blocks + last * lists->block_size, 0, lists->block_size);
            mt_lists_terms(lists, last)[lane] = INFINITY;
            lists->rows[last * MT_BLOCK_LANES + lane] = NO_ROW;
        }
        next[list] = (size_t)lists->firsts[list] * MT_BLOCK_LANES;
    }
    return true;
}

static bool fill(mt_lists *lists, const mt_quantiser_shape *shape, const mt_bytes *members,
                 size_t *next)
{
    size_t size = mt_record_size(shape);
    for (size_t m = 0; m < lists->member_count; m++)
        lists->starts[m + 1] =
            lists->starts[m] + 64 * (uint32_t)mt_bits_words(members[m].size / size);
    size_t slots_size = lists->starts[lists->member_count] * sizeof *lists->slots;
    if (!(lists->slots = mt_alloc_rows(slots_size)))
        return false;
    memset(lists->slots, 0xff, slots_size);
    for (int placing = 0; placing < 2; placing++) {
        if (placing && !make_room(lists, next))
            return false;
        for (size_t m = 0; m < lists->member_count; m++) {
            for (uint32_t i = 0, row = lists->starts[m]; i < members[m].size / size; i++, row++) {
                const mt_record *record = (const mt_record *)(members[m].data + i * size);
                if (record->list >= lists->list_count)
                    continue;
                if (placing)
                    place(lists, record, mt_quantiser_code_size(shape), next[record->list], row);
                next[record->list]++;
            }
        }
    }
    return true;
}

mt_code mt_lists_build(const mt_quantiser_shape *shape, const mt_bytes *members, size_t count,
                       mt_lists *out, mt_err *err)
{
    *out = (mt_lists){count, shape->list_count + 1, block_size(shape),
                      calloc(count + 1, sizeof *out->starts),
                      .firsts = calloc(shape->list_count + 2, sizeof *out->firsts)};
    size_t *next = calloc(out->list_count, sizeof *next);
    bool built = next && out->starts && out->firsts && fill(out, shape, members, next);
    free(next);
    return built ? MT_OK : mt_out_of_memory(err);
}

void mt_lists_free(mt_lists *lists)
{
    free(lists->starts);
    free(lists->firsts);
    free(lists->blocks);
    free(lists->rows);
    free(lists->slots);
    *lists = (mt_lists){0};
}

void mt_lists_unpack(const mt_lists *lists, const mt_quantiser_shape *shape,
                     uint8_t *const *members, const size_t *rows)
{
    size_t size = mt_record_size(shape), code_size = mt_quantiser_code_size(shape);
    for (size_t m = 0; m < lists->member_count; m++)
        for (size_t i = 0; members[m] && i < rows[m]; i++)
            ((mt_record *)(members[m] + i * size))->list = MT_NO_LIST;
    for (size_t slot = 0, list = 0;
         slot < (size_t)lists->firsts[lists->list_count] * MT_BLOCK_LANES; slot++) {
        size_t block = slot / MT_BLOCK_LANES, lane = slot % MT_BLOCK_LANES,
               m = mt_lists_member_of(lists, lists->rows[slot]);
        if (lists->rows[slot] == NO_ROW || !members[m])
            continue;
        mt_record *record =
            (mt_record *)(members[m] + (lists->rows[slot] - lists->starts[m]) * size);
        while (lists->firsts[list + 1] <= block)
            list++;
        record->list = (uint32_t)list;
        record->term = mt_lists_terms(lists, block)[lane];
        record->factor = mt_lists_terms(lists, block)[MT_BLOCK_LANES + lane];
        for (size_t i = 0; i < code_size; i++)
            record->code[i] =
                lists->blocks[block * lists->block_size + i * MT_BLOCK_LANES + mt_block_lane(lane)];
    }
}

VECTORISED bool mt_lists_select(const mt_lists *lists, const uint64_t *const *members,
                                mt_arena *arena, mt_list_rows *out)
{
    uint32_t *lanes = MT_NEW(arena, uint32_t, lists->firsts[lists->list_count]);
    *out = (mt_list_rows){lanes, .counts = MT_NEW(arena, uint32_t, lists->list_count)};
    if (!lanes || !out->counts)
        return false;
    for (size_t m = 0; m < lists->member_count; m++) {
        const uint32_t *slots = lists->slots + lists->starts[m];
        for (size_t word = 0; members[m] && word < (lists->starts[m + 1] - lists->starts[m]) / 64;
             word++) {
            for (uint64_t left = members[m][word]; left; left &= left - 1) {
                uint32_t slot = slots[64 * word + (size_t)__builtin_ctzll(left)];
                if (slot != MT_NO_SLOT)
                    lanes[slot / MT_BLOCK_LANES] |= 1U << slot % MT_BLOCK_LANES;
            }
        }
    }
    for (size_t list = 0; list < lists->list_count; list++) {
        for (size_t b = lists->firsts[list]; b < lists->firsts[list + 1]; b++)
            out->counts[list] += (uint32_t)__builtin_popcount(lanes[b]);
        out->rows += out->counts[list];
    }
    return true;
}
