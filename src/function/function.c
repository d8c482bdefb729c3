#include "function/function.h"

#include "base/pairs.h"
#include "function/bm25.h"
#include "model/column.h"
#include "model/schema.h"
#include "model/type.h"

static mt_code find_fields(const mt_schema *schema, mt_runner *out, mt_err *err)
{
    const mt_function *function = out->function;
    mt_type wanted = function->type == MT_FUNCTION_BM25             ? MT_SPARSE_VECTOR
                     : function->type == MT_FUNCTION_MINHASH        ? MT_BINARY_VECTOR
                     : function->type == MT_FUNCTION_TEXT_EMBEDDING ? MT_FLOAT_VECTOR
                                                                    : MT_NONE;
    if (!wanted)
        return mt_fail(
            err, MT_EPARAM,
            "its type is not supported in a schema; mtable has BM25, MinHash and TextEmbedding");
    if (function->inputs.count != 1 || function->outputs.count != 1)
        return mt_fail(err, MT_EPARAM, "it needs one input field and one output field");
    if (!(out->input = mt_schema_field(schema, function->inputs.items[0])) ||
        !(out->output = mt_schema_field(schema, function->outputs.items[0])))
        return mt_fail(err, MT_EPARAM, "field %.255s not exist",
                       out->input ? function->outputs.items[0] : function->inputs.items[0]);
    if (!mt_type_is_text(out->input->type))
        return mt_fail(err, MT_EPARAM, "its input, %s, must be a VarChar or Text field",
                       out->input->name);
    if (out->output->type != wanted)
        return mt_fail(err, MT_EPARAM, "its output, %s, must be a %s field", out->output->name,
                       mt_type_name(wanted));
    return MT_OK;
}

static mt_code compile(const mt_schema *schema, mt_arena *arena, mt_runner *out, mt_err *err)
{
    mt_pairs params = out->function->params;
    MT_TRY(find_fields(schema, out, err));
    if (out->function->type == MT_FUNCTION_TEXT_EMBEDDING) {
        MT_TRY(mt_provider_compile(params, out->output, arena, &out->embedder.provider, err));
        return mt_access_check(out->embedder.access, out->embedder.provider.url, err);
    }
    MT_TRY(out->function->type == MT_FUNCTION_MINHASH
               ? mt_minhash_compile(params, out->output, arena, &out->minhash, err)
               : mt_pairs_check_known(params, "", "BM25 parameter", err));
    return out->minhash.by_bytes ? MT_OK
                                 : mt_analyzer_of_field(out->input, arena, &out->analyzer, err);
}

mt_code mt_runner_compile(const mt_schema *schema, const mt_function *function, mt_access *access,
                          const char *key, mt_arena *arena, mt_runner *out, mt_err *err)
{
    *out = (mt_runner){function, .embedder = {.access = access, key}};
    return compile(schema, arena, out, err) ? mt_wrap(err, "function %.255s", function->name)
                                            : MT_OK;
}

static mt_code apply_here(const mt_runner *runner, bool queries, const mt_column *texts,
                          mt_column *out, mt_err *err)
{
    mt_tokenizer tokenizer = {runner->analyzer, .most = queries ? MT_MOST_REQUEST_TOKENS : 0};
    mt_buffer scratch = {0};
    mt_code rc = MT_OK;
    for (size_t row = 0; !rc && row < texts->rows; row++) {
        mt_bytes text = mt_column_bytes(texts, row);
        mt_tokens tokens;
        if (runner->function->type == MT_FUNCTION_BM25) {
            if (!(rc = mt_tokenize(&tokenizer, text, &tokens, err)))
                rc = mt_count_terms(tokens, &scratch, out, err);
        } else if (mt_column_is_null(texts, row)) {
            rc = mt_column_add_null(out) ? MT_OK : mt_out_of_memory(err);
        } else {
            rc = mt_minhash_sign(&runner->minhash, &tokenizer, text, out, err);
        }
    }
    mt_buffer_free(&scratch);
    mt_tokenizer_free(&tokenizer);
    return rc;
}

mt_code mt_runner_apply(const mt_runner *runner, mt_embedding_task task, const mt_column *texts,
                        mt_column *out, mt_err *err)
{
    mt_code rc = runner->function->type == MT_FUNCTION_TEXT_EMBEDDING
                     ? mt_embed(&runner->embedder, task, texts, out, err)
                     : apply_here(runner, task.queries, texts, out, err);
    return rc ? mt_wrap(err, "function %.255s", runner->function->name) : MT_OK;
}
