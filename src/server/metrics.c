#include "server/metrics.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

static const double BOUNDS[] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                0.25,   0.5,   1,      2.5,   5,    10,    30};

typedef struct {
    char name[64];
    uint64_t within[MT_COUNT(BOUNDS)], count;
    double seconds;
} timing;

typedef struct {
    size_t method;
    int code;
    uint64_t count;
} outcome;

void mt_metrics_count(mt_metrics *metrics, const char *method, int code, double seconds)
{
    size_t m = 0, methods = metrics->methods.size / sizeof(timing), o = 0,
           outcomes = metrics->outcomes.size / sizeof(outcome);
    while (m < methods && strcmp(((timing *)metrics->methods.data)[m].name, method) != 0)
        m++;
    for (const outcome *known = (outcome *)metrics->outcomes.data;
         o < outcomes && (known[o].method != m || known[o].code != code);)
        o++;
    if (m == methods) {
        timing first = {0};
        snprintf(first.name, sizeof first.name, "%s", method);
        mt_buffer_add(&metrics->methods, &first, sizeof first);
    }
    if (o == outcomes && !metrics->methods.failed)
        mt_buffer_add(&metrics->outcomes, &(outcome){m, code, 0}, sizeof(outcome));
    if (metrics->methods.failed || metrics->outcomes.failed)
        return;
    timing *t = (timing *)metrics->methods.data + m;
    for (size_t i = 0; i < MT_COUNT(BOUNDS); i++)
        t->within[i] += seconds <= BOUNDS[i];
    t->count++;
    t->seconds += seconds;
    ((outcome *)metrics->outcomes.data)[o].count++;
}

static void describe(mt_buffer *out, const char *name, const char *type, const char *help)
{
    mt_buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_calls(const mt_metrics *metrics, mt_buffer *out)
{
    const timing *methods = (const timing *)metrics->methods.data;
    describe(out, "mtable_requests_total", "counter", "Calls, by Milvus's status code.");
    for (size_t i = 0; i < metrics->outcomes.size / sizeof(outcome); i++) {
        const outcome *o = (const outcome *)metrics->outcomes.data + i;
        mt_buffer_format(out, "mtable_requests_total{method=\"%s\",code=\"%d\"} %" PRIu64 "\n",
                         methods[o->method].name, o->code, o->count);
    }
#define DURATION "mtable_request_duration_seconds"
    describe(out, DURATION, "histogram", "From a call's first byte until its reply is ready.");
    for (size_t m = 0; m < metrics->methods.size / sizeof(timing); m++) {
        const timing *t = &methods[m];
        for (size_t i = 0; i < MT_COUNT(BOUNDS); i++)
            mt_buffer_format(out, DURATION "_bucket{method=\"%s\",le=\"%g\"} %" PRIu64 "\n",
                             t->name, BOUNDS[i], t->within[i]);
        mt_buffer_format(out, DURATION "_bucket{method=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", t->name,
                         t->count);
        mt_buffer_format(out, DURATION "_sum{method=\"%s\"} %.6f\n", t->name, t->seconds);
        mt_buffer_format(out, DURATION "_count{method=\"%s\"} %" PRIu64 "\n", t->name, t->count);
    }
}

/* Names of databases and collections hold nothing that a label would have to escape. */
static void write_collections(mt_engine *engine, mt_buffer *out)
{
    const mt_database_list *list;
    if (mt_database_list_all(engine, &list, &(mt_err){0})) {
        out->failed = true;
        return;
    }
    describe(out, "mtable_refresh_age_seconds", "gauge",
             "Since a collection's last completed refresh.");
    for (const mt_database_info *database = list->items; database < list->items + list->count;
         database++)
        for (size_t i = 0; i < database->collection_count; i++) {
            const mt_collection_info *collection = database->collections[i];
            if (collection->refreshed_ms)
                mt_buffer_format(
                    out, "mtable_refresh_age_seconds{database=\"%s\",collection=\"%s\"} %.3f\n",
                    database->name, collection->name,
                    (double)(mt_unix_ms() - collection->refreshed_ms) / 1000);
        }
    mt_free(list);
}

static uint64_t resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return second ? strtoull(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static uint64_t open_descriptors(void)
{
    uint64_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

void mt_metrics_write(const mt_metrics *metrics, mt_engine *engine, mt_workers *workers,
                      mt_buffer *out)
{
    size_t waiting, running;
    mt_workers_count(workers, &waiting, &running);
    mt_usage usage = mt_engine_usage(engine);
    const struct {
        const char *name, *help;
        uint64_t value;
    } figures[] = {
        {"mtable_requests_waiting", "Calls in a queue.", waiting},
        {"mtable_requests_running", "Calls being answered.", running},
        {"mtable_connections", "Open connections.", metrics->connections},
        {"mtable_connections_refused_total", "Connections past the limit.",
         metrics->connections_refused},
        {"mtable_buffered_bytes", "Requests and replies under way.", metrics->buffered_bytes},
        {"mtable_shared_searches_total", "Searches that another's scan answered.",
         usage.shared_searches},
        {"mtable_cache_hits_total", "Entries found in the disk cache.", usage.cache_hits},
        {"mtable_cache_misses_total", "Entries absent or damaged.", usage.cache_misses},
        {"mtable_store_requests_total", "Requests to stores and providers.", usage.store_requests},
        {"mtable_store_faults_total", "Those that broke off, or got 408, 429 or 5xx.",
         usage.store_faults},
        {"mtable_store_received_bytes_total", "What their replies held.", usage.store_bytes},
        {"mtable_refresh_failures_total", "Refresh jobs that failed.", usage.refresh_failures},
        {"mtable_memory_used_bytes", "Loaded data, and data being read.", usage.memory_used},
        {"mtable_memory_limit_bytes", "The memory that it may take.", usage.memory_limit},
        {"process_resident_memory_bytes", "Resident memory, mapped files included.",
         resident_bytes()},
        {"process_open_fds", "Open file descriptors.", open_descriptors()},
    };
    for (size_t i = 0; i < MT_COUNT(figures); i++) {
        describe(out, figures[i].name, strstr(figures[i].name, "_total") ? "counter" : "gauge",
                 figures[i].help);
        mt_buffer_format(out, "%s %" PRIu64 "\n", figures[i].name, figures[i].value);
    }
    write_calls(metrics, out);
    write_collections(engine, out);
}

void mt_metrics_free(mt_metrics *metrics)
{
    mt_buffer_free(&metrics->methods);
    mt_buffer_free(&metrics->outcomes);
}
