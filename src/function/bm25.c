#include "function/bm25.h"

#include <stdlib.h>

#include "model/column.h"

enum { FEW_TERMS = 48 };

static int compare_entries(const void *a, const void *b)
{
    return MT_ORDER(((const mt_sparse_entry *)a)->index, ((const mt_sparse_entry *)b)->index);
}

static void sort(mt_sparse_entry *entries, size_t count)
{
    if (count > FEW_TERMS)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 1; count <= FEW_TERMS && i < count; i++) {
        mt_sparse_entry entry = entries[i];
        size_t at = i;
        for (; at && entries[at - 1].index > entry.index; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

mt_code mt_count_terms(mt_tokens tokens, mt_buffer *scratch, mt_column *out, mt_err *err)
{
    scratch->size = 0;
    mt_sparse_entry *entries = mt_buffer_extend(scratch, (tokens.count + 1) * sizeof *entries);
    if (!entries)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < tokens.count; i++)
        entries[i].index = mt_term_hash(tokens.items[i].text);
    sort(entries, tokens.count);
    size_t distinct = 0;
    for (size_t first = 0, end = 0; first < tokens.count; first = end) {
        while (end < tokens.count && entries[end].index == entries[first].index)
            end++;
        entries[distinct++] = (mt_sparse_entry){entries[first].index, (float)(end - first)};
    }
    return mt_column_add(out, (mt_bytes){scratch->data, distinct * sizeof *entries})
               ? MT_OK
               : mt_out_of_memory(err);
}
