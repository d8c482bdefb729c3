#include "server/read_params.h"
#include "server/reads.h"
#include "server/wire_columns.h"
#include "server/wire_values.h"

static mt_code query(mt_call *call, mt_err *err)
{
    const Wire__QueryRequest *wire = call->request;
    const mt_feature features[] = {{"a namespace", wire->namespace_.len},
                                   {"row-level security", wire->rls_principal.len}};
    MT_TRY(mt_refuse_features(features, MT_COUNT(features), err));
    mt_read read = {WIRE_REF(call, wire), .partitions = WIRE_NAMES(wire, partition_names),
                    .filter.text = mt_bytes_from_wire(wire->expr),
                    .fields = WIRE_NAMES(wire, output_fields),
                    .session = wire->guarantee_timestamp};
    mt_query_request request = {0};
    mt_pairs params = WIRE_PAIRS(call, wire, query_params);
    MT_TRY(mt_templates_from_wire(call, wire->expr_template_values, wire->n_expr_template_values,
                                  &read.filter, err));
    MT_TRY(mt_query_params(params, &call->arena, &read, &request, err));
    MT_TRY(mt_query_check_limit(&read, &request, err));

    mt_batch batch;
    MT_TRY(mt_query(call->engine, &read, &request, &call->result, err));
    MT_TRY(mt_call_read_all(call, &batch, err));
    const mt_result_info *info = mt_result_describe(call->result);
    Wire__QueryReply *reply = call->reply;
    WIRE_SET_FIELDS(call, reply, info, &batch);
    reply->collection_name = wire->collection_name;
    reply->primary_field_name = info->key ? (char *)info->key->name : "";
    reply->session_ts = info->session;
    return MT_OK;
}

const mt_handler mt_query_handlers[] = {{"Query", query}, {NULL, NULL}};
