/* Has a provider embed texts, in batches side by side. Thread-safe. */
#pragma once

#include "base/progress.h"
#include "function/provider.h"
#include "store/access.h"

typedef struct {
    mt_provider provider;
    mt_access *access;
    const char *key; /* NULL for none. */
} mt_embedder;

typedef struct {
    bool queries;
    mt_pool *pool; /* Its lanes bound the requests under way. */
    mt_progress *progress;
    /* Unless NULL, replies are cached under this too, so that a job that failed need not pay for
     * them again. */
    const char *occasion;
} mt_embedding_task;

/* Appends a vector for each text; a null for one that is null or empty. */
mt_code mt_embed(const mt_embedder *embedder, mt_embedding_task task, const mt_column *texts,
                 mt_column *out, mt_err *err);
