#include "engine/texts.h"

#include "base/text.h"
#include "model/column.h"
#include "model/schema.h"
#include "model/type.h"
#include "segment/runners.h"

const mt_function *mt_function_behind(const mt_collection_record *record, const mt_schema *schema,
                                      const mt_field *field, const mt_schema **owner)
{
    bool mapped = !record->info.mirror && !field->function_output;
    *owner = mapped ? &record->source_schema : schema;
    return mt_schema_function_of(*owner, mapped ? field->external_field : field->name);
}

static mt_code check_text(mt_bytes text, size_t number, mt_err *err)
{
    return mt_text_is_utf8(text) ? MT_OK
                                 : mt_fail(err, MT_EPARAM, "text %zu is not valid UTF-8", number);
}

static mt_code apply(const mt_runner *runner, const mt_nearest *nearest, mt_column *texts,
                     mt_column *out, mt_err *err)
{
    for (size_t i = 0; i < nearest->count; i++) {
        MT_TRY(check_text(nearest->vectors[i], i, err));
        if (!nearest->vectors[i].size && runner->function->type == MT_FUNCTION_TEXT_EMBEDDING)
            return mt_fail(err, MT_EPARAM, "text %zu is empty, and so has no embedding", i);
        if (!mt_column_add(texts, nearest->vectors[i]))
            return mt_out_of_memory(err);
    }
    mt_embedding_task task = {true, .progress = &(mt_progress){0}};
    if (mt_runner_waiters(runner) && nearest->count > runner->embedder.provider.batch_size)
        MT_TRY(mt_pool_open(mt_runner_waiters(runner), &task.pool, err));
    mt_code rc = mt_runner_apply(runner, task, texts, out, err);
    mt_pool_close(task.pool);
    return rc;
}

mt_code mt_texts_to_vectors(mt_reading *reading, const mt_field *field, mt_nearest *nearest,
                            mt_err *err)
{
    const mt_version *version = reading->selection.version;
    const mt_schema *owner;
    const mt_function *function =
        mt_function_behind(reading->handle.record, &version->schema, field, &owner);
    if (!function)
        return mt_fail(
            err, MT_EPARAM,
            "field %s is no function's output, so it is searched with vectors and not with text",
            field->name);
    mt_runner runner;
    MT_TRY(mt_collection_runner(version->site, reading->handle.record, owner, function,
                                &reading->scratch, &runner, err));
    mt_column texts = mt_column_of_width(0),
              made = mt_column_of_width(mt_type_width(field->type, field->dim));
    mt_code rc = apply(&runner, nearest, &texts, &made, err);
    if (!rc)
        rc = mt_reading_keep_vectors(reading, field, &made, nearest, err);
    mt_column_free(&texts);
    mt_column_free(&made);
    return rc;
}

static mt_code find_analyzer(mt_engine *engine, const mt_analysis_request *request, mt_arena *arena,
                             const mt_analyzer **out, mt_err *err)
{
    if (mt_is_blank(request->collection.name) && mt_is_blank(request->field))
        return mt_analyzer_compile(request->params, arena, out, err);
    mt_handle handle;
    mt_code rc = mt_handle_open(engine, request->collection, &handle, err);
    if (!rc) {
        const mt_field *field =
            mt_schema_field(&handle.record->info.schema, request->field ? request->field : "");
        rc = field && mt_type_is_text(field->type)
                 ? mt_analyzer_of_field(field, arena, out, err)
                 : mt_fail(err, MT_EPARAM, "collection %s has no text field \"%.255s\"",
                           handle.record->info.name, request->field ? request->field : "");
    }
    mt_handle_close(engine, &handle);
    return rc;
}

static mt_code analyze(mt_tokenizer *tokenizer, const mt_analysis_request *request, mt_arena *arena,
                       mt_tokens *out, mt_err *err)
{
    for (size_t i = 0; i < request->count; i++) {
        mt_tokens found;
        MT_TRY(check_text(request->texts[i], i, err));
        MT_TRY(mt_tokenize(tokenizer, request->texts[i], &found, err));
        out[i] = (mt_tokens){MT_NEW(arena, mt_analyzed_token, found.count), found.count};
        for (size_t t = 0; out[i].items && t < found.count; t++) {
            mt_analyzed_token *token = &out[i].items[t];
            *token = found.items[t];
            token->hash = mt_term_hash(token->text);
            token->text.data = (const uint8_t *)mt_arena_text(arena, token->text);
        }
    }
    return mt_arena_check(arena, err);
}

mt_code mt_analyze(mt_engine *engine, const mt_analysis_request *request, const mt_tokens **out,
                   mt_err *err)
{
    mt_answer *answer = mt_answer_new(NULL, request->count * sizeof **out);
    if (!answer)
        return mt_out_of_memory(err);
    mt_tokenizer tokenizer = {.most = MT_MOST_REQUEST_TOKENS};
    mt_code rc = find_analyzer(engine, request, &answer->arena, &tokenizer.analyzer, err);
    if (!rc)
        rc = analyze(&tokenizer, request, &answer->arena, mt_answer_body(answer), err);
    mt_tokenizer_free(&tokenizer);
    *out = mt_answer_give(answer, rc);
    return rc;
}
