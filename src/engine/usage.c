#include "engine/engine.h"

mt_usage mt_engine_usage(mt_engine *engine)
{
    const mt_site *site = &engine->site;
    const mt_cache *cache = mt_access_cache(site->access);
    mt_http_totals traffic = mt_access_traffic(site->access);
    mt_usage usage = {.cache_hits = cache->hits,
                      .cache_misses = cache->misses,
                      .store_requests = traffic.requests,
                      .store_faults = traffic.faults,
                      .store_bytes = traffic.bytes,
                      .shared_searches = site->shared_searches,
                      .memory_used = site->resident.used + site->working.used,
                      .memory_limit = site->essential.limit};
    pthread_mutex_lock(&engine->lock);
    usage.refresh_failures = engine->refresh_failures;
    for (const mt_slot *slot = engine->slots; slot; slot = slot->next)
        usage.loading += slot->loaders && !slot->version;
    pthread_mutex_unlock(&engine->lock);
    return usage;
}
