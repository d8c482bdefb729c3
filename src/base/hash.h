#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "mtable/types.h"

/* XXH3 with seed 0, which is also what Milvus's blocked bloom filters use. */
static inline uint64_t mt_hash(mt_bytes bytes)
{
    return XXH3_64bits(bytes.size ? (const void *)bytes.data : "", bytes.size);
}
