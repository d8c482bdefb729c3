/* What every segment of one engine shares. */
#pragma once

#include "base/memory.h"
#include "base/pool.h"
#include "store/store.h"

typedef struct {
    mt_store *sources;
    mt_store *data; /* The data directory. */
    mt_pool *pool;
    /* A load fails if keys, timestamps and visibility do not fit `essential`. Other columns stay
     * in memory while everything together fits `resident`, and are read on demand otherwise. */
    mt_budget essential, resident;
    bool on_demand; /* Loading keeps no other column. */
} mt_site;

/* Charges or refunds memory that a load cannot do without. */
mt_code mt_site_charge_essential(mt_site *site, size_t bytes, mt_err *err);
void mt_site_refund_essential(mt_site *site, size_t bytes);
