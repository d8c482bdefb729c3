/* Only distinct keys are sorted; rows find their places by counting. */
#include "index/postings.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/column.h"

typedef struct {
    uint32_t count, last_row;
} tally;

typedef struct {
    uint32_t key, row;
} entry;

void mt_postings_add(mt_postings_builder *builder, mt_bytes key, uint32_t row)
{
    size_t known = builder->keys.count, number = mt_intern_add(&builder->keys, key);
    if (number == known)
        mt_buffer_add(&builder->tallies, &(tally){0}, sizeof(tally));
    if (number == SIZE_MAX || builder->tallies.failed)
        return;
    tally *t = (tally *)builder->tallies.data + number;
    if (t->count && t->last_row == row)
        return;
    *t = (tally){t->count + 1, row};
    mt_buffer_add(&builder->entries, &(entry){(uint32_t)number, row}, sizeof(entry));
}

size_t mt_postings_peak(const mt_postings_builder *builder)
{
    enum { SEALING_BYTES_PER_KEY = 40 }; /* Sorting takes more than the sealed key does. */
    const mt_intern *keys = &builder->keys;
    return keys->bytes.capacity + keys->ends.capacity + keys->capacity * sizeof *keys->slots +
           builder->tallies.capacity + builder->entries.capacity + keys->bytes.size +
           keys->count * SEALING_BYTES_PER_KEY + builder->entries.size / 2;
}

bool mt_postings_overflow(const mt_postings_builder *builder)
{
    return builder->entries.size / sizeof(entry) > UINT32_MAX;
}

mt_code mt_postings_seal(mt_postings_builder *builder, mt_postings *out, mt_err *err)
{
    size_t keys = builder->keys.count, count = builder->entries.size / sizeof(entry);
    *out = (mt_postings){.keys = mt_column_of_width(0)};
    uint32_t *sorted = NULL;
    bool built = !builder->keys.failed && !builder->tallies.failed && !builder->entries.failed &&
                 (sorted = mt_intern_sorted(&builder->keys)) &&
                 (out->starts = calloc(keys + 1, sizeof *out->starts)) &&
                 (out->rows = calloc(count + 1, sizeof *out->rows)) &&
                 mt_column_reserve(&out->keys, keys, builder->keys.bytes.size);
    tally *tallies = (tally *)builder->tallies.data;
    for (size_t i = 0; built && i < keys; i++) {
        built = mt_column_add(&out->keys, mt_intern_at(&builder->keys, sorted[i]));
        out->starts[i + 1] = out->starts[i] + tallies[sorted[i]].count;
        tallies[sorted[i]].count = out->starts[i];
    }
    const entry *entries = (const entry *)builder->entries.data;
    for (size_t i = 0; built && i < count; i++)
        out->rows[tallies[entries[i].key].count++] = entries[i].row;
    free(sorted);
    return built ? MT_OK : mt_out_of_memory(err);
}

void mt_postings_builder_free(mt_postings_builder *builder)
{
    mt_intern_free(&builder->keys);
    mt_buffer_free(&builder->tallies);
    mt_buffer_free(&builder->entries);
}

void mt_postings_free(mt_postings *postings)
{
    mt_column_free(&postings->keys);
    free(postings->starts);
    free(postings->rows);
    *postings = (mt_postings){0};
}

size_t mt_postings_memory(const mt_postings *postings)
{
    size_t keys = postings->keys.rows;
    return postings->starts ? mt_column_memory(&postings->keys) +
                                  (keys + postings->starts[keys]) * sizeof(uint32_t)
                            : 0;
}

size_t mt_postings_seek(const mt_postings *postings, mt_bytes prefix, bool after)
{
    size_t low = 0, high = postings->keys.rows;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        mt_bytes key = mt_column_bytes(&postings->keys, middle);
        int order = mt_bytes_compare((mt_bytes){key.data, MT_MIN(key.size, prefix.size)}, prefix);
        if (order < 0 || (order == 0 && after))
            low = middle + 1;
        else
            high = middle;
    }
    return postings->starts[low];
}
