/* What a query or a search asks for. Zero means "none" or the default throughout. Where a field is
 * named to group or order by, a JSON path will do, spelled as in a filter. */
#ifndef MTABLE_REQUESTS_H
#define MTABLE_REQUESTS_H

#include "mtable/types.h"

#define MT_DEFAULT_PARTITION "_default"
#define MT_NO_LIMIT SIZE_MAX
enum { MT_MAX_TOP_K = 16384, MT_MAX_QUERIES = 16384 };

/* A blank database is "default". The name may be an alias, unless the call drops or renames. */
typedef struct {
    const char *database;
    const char *name;
} mt_ref;

typedef struct {
    mt_bytes text;
    const mt_template *templates;
    size_t template_count;
} mt_expression;

typedef struct {
    mt_ref collection;
    int64_t collection_id; /* Unless 0, the collection must still be this one. */
    mt_names partitions;
    mt_expression filter;
    mt_names fields;      /* To return; "*" stands for all. */
    const char *timezone; /* NULL for the collection's. */
    /* An iterator's first page sets only `iterating`. It gets a session, which the later pages
     * pass back to read the same version of the collection. */
    bool iterating;
    uint64_t session;
} mt_read;

typedef struct {
    const char *field;
    bool descending, nulls_first;
} mt_sort;

typedef struct {
    const mt_sort *items;
    size_t count;
} mt_ordering;

typedef struct {
    size_t offset, limit; /* The limit may be MT_NO_LIMIT. */
    mt_ordering order;    /* Then by key, or by the groups' fields. */
    mt_names group_by;
} mt_query_request;

/* What to find the neighbours of. */
typedef struct {
    const char *field;  /* May be blank if there is one vector field. */
    const char *metric; /* Blank for that of the field's index. */
    /* The queries: vectors, or else the keys of rows whose vectors to use. With the type
     * MT_VARCHAR they are UTF-8 texts, for the function that made the field. */
    size_t count;
    mt_type vector_type;
    const mt_bytes *vectors;
    const mt_value *keys;
    /* Keeps hits that are better than the radius, and no better than the range filter. */
    const double *radius, *range_filter;
    /* How hard an approximate index looks, as in Milvus; 0 for the default. */
    size_t nprobe, ef, level;
    bool exact; /* Whatever index there is. */
} mt_nearest;

/* One of Milvus's rerank functions. Its "reranker" parameter is rrf, weighted, decay or boost. */
typedef struct {
    mt_names inputs;
    mt_pairs params;
} mt_ranker;

/* Any number of boosts, and at most one other ranker. */
typedef struct {
    const mt_ranker *items;
    size_t count;
    mt_pairs params; /* boost_mode and function_mode. */
} mt_ranking;

/* One of the searches that a hybrid search fuses. */
typedef struct {
    mt_nearest nearest;
    mt_expression filter;
    size_t limit;
    mt_ranking boosts; /* In place of the whole search's. */
} mt_search_leg;

typedef enum { MT_MERGE_MAX, MT_MERGE_SUM, MT_MERGE_AVG } mt_merge;

/* Limits and offsets then count groups. */
typedef struct {
    mt_names fields;
    size_t size;       /* The most hits in a group. */
    mt_merge scorer;   /* How fused hits rank their group. */
    mt_type json_type; /* JSON values of other types count as null, */
    bool strict_cast;  /* or are an error. */
} mt_grouping;

typedef struct {
    const char *alias;
    const char *op;    /* count, sum, avg, min or max. */
    const char *field; /* Also "_score" and, to count, "*". */
} mt_bucket_metric;

/* One level of a search aggregation, which sorts the hits into buckets. */
typedef struct mt_bucketing {
    mt_names fields;
    size_t size;        /* The buckets to keep, */
    size_t search_size; /* and to find hits for. */
    const mt_bucket_metric *metrics;
    size_t metric_count;
    mt_ordering order; /* By alias, "_count" or "_key"; then by best hit. */
    size_t top_hits;
    mt_ordering hit_order; /* By field or "_score"; then from best to worst. */
    const struct mt_bucketing *inner;
} mt_bucketing;

typedef struct mt_bucket {
    const mt_value *key; /* One for each of its level's fields. */
    const mt_value *metrics;
    size_t count;       /* Of the hits in it. */
    const size_t *rows; /* Its top hits, as rows of the result. */
    size_t row_count;
    const struct mt_bucket *inner;
    size_t inner_count;
} mt_bucket;

typedef struct {
    mt_nearest nearest;
    const mt_search_leg
        *legs; /* For a hybrid search, in place of `nearest` and the read's filter. */
    size_t leg_count;
    size_t limit, offset;
    bool rounded;
    int decimals;
    mt_ranking ranking;
    mt_grouping grouping;
    mt_ordering order;           /* Sorts the hits that would have been given without it. */
    const mt_bucketing *buckets; /* In place of the limit. */
    /* With `iterating`, gives the next page: after what the last one gave, or with a NULL token
     * the first. */
    bool paging;
    const char *token;
    const char *cursor; /* Optional; lets a repeated request be told from the next. */
    float last_bound;
} mt_search_request;

#endif
