#include "server/reads.h"

#include "server/exchange.h"

mt_code mt_refuse_features(const mt_feature *features, size_t count, mt_err *err)
{
    for (size_t i = 0; i < count; i++)
        if (features[i].present)
            return mt_fail(err, MT_EPARAM, "%s is not supported", features[i].name);
    return MT_OK;
}

mt_code mt_result_check_size(const mt_result_info *info, mt_err *err)
{
    size_t least_row_size = 1;
    for (size_t i = 0; i < info->field_count; i++)
        least_row_size += 1 + (info->fields[i].type == MT_FLOAT_VECTOR ? 4 * info->fields[i].dim
                                                                       : info->fields[i].dim / 8);
    if (info->rows > MT_MAX_REPLY_SIZE / least_row_size)
        return mt_fail(err, MT_ETOOLARGE, MT_REPLY_TOO_LARGE);
    return MT_OK;
}

mt_code mt_call_read_all(mt_call *call, mt_batch *out, mt_err *err)
{
    MT_TRY(mt_result_check_size(mt_result_describe(call->result), err));
    return mt_result_next(call->result, MT_NO_LIMIT, out, err);
}
