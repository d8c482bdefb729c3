/* RunAnalyzer. */
#include "server/call.h"

static Wire__Token *token_to_wire(mt_call *call, const Wire__AnalyzerRequest *wire,
                                  const mt_analyzed_token *token)
{
    Wire__Token *out = WIRE_NEW(call, token);
    out->token = mt_bytes_to_wire(token->text);
    out->hash = wire->with_hash ? token->hash : 0;
    if (wire->with_detail) {
        out->start_offset = (int64_t)token->start;
        out->end_offset = (int64_t)token->end;
        out->position = (int64_t)token->position;
        out->position_length = 1;
    }
    return out;
}

static mt_code run_analyzer(mt_call *call, mt_err *err)
{
    const Wire__AnalyzerRequest *wire = call->request;
    if (wire->n_analyzer_names)
        return mt_fail(err, MT_EPARAM,
                       "analyzer_names is not supported, as multi_analyzer_params is not");
    mt_bytes *texts = MT_NEW(&call->arena, mt_bytes, wire->n_placeholder);
    if (!texts)
        return mt_out_of_memory(err);
    for (size_t i = 0; i < wire->n_placeholder; i++)
        texts[i] = mt_bytes_from_wire(wire->placeholder[i]);
    mt_analysis_request request = {texts, wire->n_placeholder, wire->analyzer_params,
                                   WIRE_REF(call, wire), wire->field_name};
    const mt_tokens *found;
    MT_TRY(mt_analyze(call->engine, &request, &found, err));
    call->info = found;
    for (size_t i = 0; i < request.count; i++) {
        Wire__Tokens *result = WIRE_NEW(call, tokens);
        for (size_t t = 0; t < found[i].count; t++)
            WIRE_ADD(call, result, tokens, token_to_wire(call, wire, &found[i].items[t]));
        WIRE_ADD(call, (Wire__AnalyzerReply *)call->reply, results, result);
    }
    return MT_OK;
}

const mt_handler mt_analyzer_handlers[] = {{"RunAnalyzer", run_analyzer}, {NULL, NULL}};
