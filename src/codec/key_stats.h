/* Milvus's primary key statistics: a key range and a bloom filter for each flush of a segment. */
#pragma once

#include "base/arena.h"
#include "model/key.h"

typedef struct mt_key_filter mt_key_filter;

/* Starts as {0} with string_keys set. Without a filter it admits no key. */
typedef struct {
    bool string_keys;
    mt_key_filter *filters;
    size_t count;
} mt_key_stats;

/* Adds the one filter of a file, or the several of a compound file. */
mt_code mt_key_stats_add(mt_key_stats *stats, mt_bytes content, mt_arena *arena, mt_err *err);

/* False if the key is certainly absent. */
bool mt_key_stats_admit(const mt_key_stats *stats, mt_key key);

/* The keys ascend. */
bool mt_key_stats_admit_any(const mt_key_stats *stats, const mt_key *keys, size_t count);
