#include "segment/site.h"

mt_code mt_site_charge_essential(mt_site *site, size_t bytes, mt_err *err)
{
    if (!mt_budget_reserve(&site->essential, bytes))
        return mt_fail(err, MT_EMEMORY,
                       "memory limit exceeded: keys, timestamps and visibility need more than the "
                       "%zu bytes that --memory allows",
                       site->essential.limit);
    mt_budget_settle(&site->resident, 0, bytes);
    return MT_OK;
}

void mt_site_refund_essential(mt_site *site, size_t bytes)
{
    mt_budget_settle(&site->essential, bytes, 0);
    mt_budget_settle(&site->resident, bytes, 0);
}
