/* Times searches through mtable.h, on request, so that a peer's runs can come in between.
 *
 *   search_driver SOURCE QUERIES THREADS
 *
 * QUERIES holds raw float32 vectors. For each input line "METRIC QUERIES_IN_A_CALL CALLS", it
 * prints the seconds that the calls took and the keys of the last call's hits. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "mtable/mtable.h"

enum { TOP_K = 10, MAX_QUERIES = 1000 };

static mt_err err;

static void check(mt_code code)
{
    if (code) {
        fprintf(stderr, "%s\n", err.message);
        exit(2);
    }
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static size_t read_queries(const char *path, size_t dim, float *floats, mt_bytes *out)
{
    FILE *file = fopen(path, "rb");
    size_t size = dim * sizeof *floats,
           count = file && floats ? fread(floats, size, MAX_QUERIES, file) : 0;
    for (size_t i = 0; i < count; i++)
        out[i] = (mt_bytes){(const uint8_t *)(floats + i * dim), size};
    if (file)
        fclose(file);
    return count;
}

static void time_calls(mt_engine *engine, const mt_read *read, mt_search_request request,
                       size_t calls)
{
    mt_result *result = NULL;
    mt_batch hits = {0};
    double start = seconds();
    for (size_t call = 0; call < calls; call++, request.vectors += request.count) {
        mt_result_free(result);
        check(mt_search(engine, read, &request, &result, &err));
        check(mt_result_next(result, MT_NO_LIMIT, &hits, &err));
    }
    printf("%.9f", seconds() - start);
    for (size_t i = 0; i < hits.rows; i++)
        printf(" %" PRId64, mt_column_int(&hits.keys, i));
    printf("\n");
    fflush(stdout);
    mt_result_free(result);
}

int main(int argc, const char **argv)
{
    if (argc != 4)
        return 2;
    mt_engine *engine;
    const mt_collection_info *mirror;
    const mt_field *field;
    check(mt_open(
        &(mt_options){.allow_roots_of = {&argv[1], 1}, .threads = strtoul(argv[3], NULL, 10)},
        &engine, &err));
    check(mt_mirror_create(engine, (mt_ref){0}, argv[1], NULL, &mirror, &err));
    check(mt_schema_vector_field(&mirror->schema, NULL, &field, &err));
    static mt_bytes queries[MAX_QUERIES];
    float *floats = calloc(MAX_QUERIES * field->dim, sizeof *floats);
    size_t count = read_queries(argv[2], field->dim, floats, queries);

    char metric[16];
    mt_search_request request = {
        .metric = metric, .vector_type = MT_FLOAT_VECTOR, .vectors = queries, .limit = TOP_K};
    for (size_t calls; scanf("%15s %zu %zu", metric, &request.count, &calls) == 3 &&
                       request.count * calls <= count;)
        time_calls(engine, &(mt_read){.collection.name = mirror->name}, request, calls);
    free(floats);
    mt_free(mirror);
    mt_close(engine);
    return 0;
}
