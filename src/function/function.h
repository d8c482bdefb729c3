/* A schema's function, ready to turn texts into vectors: a collection's rows, or queries. */
#pragma once

#include "function/embedding.h"
#include "function/minhash.h"

/* Immutable, and lives in an arena. */
typedef struct {
    const mt_function *function;
    const mt_field *input, *output;
    const mt_analyzer *analyzer;
    mt_minhash minhash;
    mt_embedder embedder;
} mt_runner;

/* Checks its fields and parameters, and that its endpoint is allowed. The schema and the key, which
 * may be NULL, outlive *out. */
mt_code mt_runner_compile(const mt_schema *schema, const mt_function *function, mt_access *access,
                          const char *key, mt_arena *arena, mt_runner *out, mt_err *err);

/* How many threads should wait on it side by side; 0 if it only needs the processor. */
static inline size_t mt_runner_waiters(const mt_runner *runner)
{
    return runner->embedder.provider.concurrency;
}

/* Appends a row of the output field for each text. A null text has no terms, and no other vector.
 */
mt_code mt_runner_apply(const mt_runner *runner, mt_embedding_task task, const mt_column *texts,
                        mt_column *out, mt_err *err);
