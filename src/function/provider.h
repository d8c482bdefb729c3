/* What is said to a service that embeds texts, and what it says back: OpenAI's protocol, or that of
 * Text Embeddings Inference. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

typedef struct {
    bool tei;
    const char *url;
    size_t dim, batch_size, concurrency;
    const char *options;                   /* JSON members, each with a comma after it. */
    const char *row_prompt, *query_prompt; /* Put before each text. */
} mt_provider;

mt_code mt_provider_compile(mt_pairs params, const mt_field *output, mt_arena *arena,
                            mt_provider *out, mt_err *err);

/* Appends a request's body. */
void mt_provider_ask(const mt_provider *provider, const mt_bytes *texts, size_t count, bool queries,
                     mt_buffer *out);

/* Checks the reply, and gives the vectors in the order of the texts. */
mt_code mt_provider_read(const mt_provider *provider, mt_bytes reply, size_t count, float *out,
                         mt_err *err);

/* Appends the reason that a refusal gives. */
void mt_provider_reason(mt_bytes reply, mt_buffer *out);
