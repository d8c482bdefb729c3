/* What verifying, comparing, explaining and exporting snapshots ask for, and what they give. */
#ifndef MTABLE_AUDIT_H
#define MTABLE_AUDIT_H

#include "mtable/requests.h"

typedef struct {
    const char *source, *spec; /* As for mt_mirror_create. */
    /* Checks only what serving needs, and so neither statistics, Milvus's indexes nor copies of
     * keys. Column files that the collection `known` has loaded, if it has a name, are trusted. */
    bool only_data;
    mt_ref known;
} mt_verify_request;

typedef struct {
    const char *file, *message;
    mt_code code; /* MT_OK for a warning, and MT_EPARAM for what mtable cannot read. */
} mt_finding;

typedef struct {
    const mt_finding *findings; /* By file. */
    size_t finding_count;
    size_t problems; /* Those that are no warnings. */
    size_t segments;
    uint64_t stored_rows;
} mt_verdict;

typedef enum { MT_ADDED, MT_REMOVED, MT_CHANGED, MT_SCHEMA_CHANGED } mt_change_kind;

typedef struct {
    mt_change_kind kind;
    mt_value key;    /* Null for the schema. */
    mt_names fields; /* Those that changed. */
    /* For each of a row's: the cosine distance of its two vectors, or for binary ones the share of
     * bits that differ; otherwise NaN. */
    const float *drifts;
    const char *detail; /* For the schema. */
} mt_change;

typedef struct {
    const char *old_source, *new_source, *spec;
    mt_names fields; /* To compare; none for all that both have. */
    /* Is shown the schema's changes, then the rows' by key. A change lasts for the call. */
    mt_code (*visit)(void *context, const mt_change *change, mt_err *err);
    void *context;
} mt_diff_request;

/* Times are ISO 8601 text. */
typedef struct {
    const char *state; /* live, superseded (by a newer live copy), deleted, expired or absent. */
    bool visible;
    const char *segment, *partition, *inserted; /* NULL if absent. */
    uint64_t row;
    /* A delete log or a TTL property, or NULL. For an absent key, a log that still names it. */
    const char *hidden_by, *hidden_at;
} mt_stored_copy;

typedef struct {
    const char *snapshot;
    mt_value key;
    const mt_stored_copy *copies; /* Oldest first. At least one, which may be "absent". */
    size_t count;
} mt_key_history;

typedef struct {
    mt_ref old_collection, new_collection;
    mt_nearest nearest;
    const mt_bytes *filters; /* One for each query. */
    size_t limit;
} mt_eval_request;

typedef struct {
    double overlap;        /* The hits that both have, over those of the longer list; 1 for none. */
    mt_value lost, gained; /* Lists of keys, best first. */
} mt_query_shift;

typedef struct {
    const mt_query_shift *queries; /* Between exact searches. */
    size_t count;
    size_t empty;                  /* How many have no hit on either side. */
    double overlap;                /* Their mean. */
    double old_recall, new_recall; /* Of searches with default parameters, against exact ones. */
} mt_evaluation;

/* Takes rows a piece at a time. A lane, which is below the number that `begin` is told, belongs to
 * one piece from `prepare` to `deliver`. */
typedef struct {
    void *context;
    bool as_stored; /* Geometry then comes as WKB, and Timestamptz as microseconds. */
    /* The fields last until the stream ends. */
    mt_code (*begin)(void *context, const mt_field *fields, size_t count, size_t lanes,
                     mt_err *err);
    /* Runs on several threads at once. The columns last for the call. */
    mt_code (*prepare)(void *context, size_t lane, const mt_column *columns, mt_err *err);
    /* Runs for one piece at a time, in order. */
    mt_code (*deliver)(void *context, size_t lane, mt_err *err);
} mt_stream_sink;

typedef struct {
    uint64_t bytes_read; /* Of columns, as decoded. */
    int percent;         /* Of the audits and streams so far; -1 if there has been none. */
} mt_activity;

#endif
