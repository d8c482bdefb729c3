#include "index/metric.h"

#include <strings.h>

#include "base/text.h"

static const char *const names[] = {"L2", "IP", "COSINE", "HAMMING", "JACCARD"};

const char *mt_metric_name(mt_metric metric)
{
    return names[metric];
}

mt_code mt_metric_for_field(const char *name, const mt_field *field, mt_metric *out, mt_err *err)
{
    bool binary = field->type == MT_BINARY_VECTOR, sparse = field->type == MT_SPARSE_VECTOR;
    mt_metric first = binary ? MT_HAMMING : sparse ? MT_IP : MT_L2;
    mt_metric last = binary ? MT_JACCARD : sparse ? MT_IP : MT_COSINE;
    *out = binary ? MT_HAMMING : last;
    if (mt_is_blank(name))
        return MT_OK;
    for (*out = first; *out <= last; (*out)++)
        if (strcasecmp(name, names[*out]) == 0)
            return MT_OK;
    return mt_fail(err, MT_EPARAM,
                   "metric type %.100s is not supported for the %s field %s; use %s", name,
                   mt_type_name(field->type), field->name,
                   binary   ? "HAMMING or JACCARD"
                   : sparse ? "IP"
                            : "L2, IP or COSINE");
}
