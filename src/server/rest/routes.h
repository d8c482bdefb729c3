/* One REST call as its route sees it. Routes only translate to and from mtable.h. */
#pragma once

#include "server/cell.h"
#include "server/rest/body.h"
#include "server/rest/reply.h"
#include "server/rest/rest.h"

typedef struct {
    mt_engine *engine;
    mt_body body;
    mt_ref ref; /* The name is blank if the body has no collectionName. */
    bool read_only;
    mt_cell_style style;
    mt_buffer *out; /* Inside the reply's object. A route that writes nothing gets empty data. */
    /* These are freed after the route has run. */
    const void *info;
    mt_result *result;
} mt_rest_call;

typedef struct {
    const char *path; /* After "/v2/vectordb/". */
    mt_route_kind kind;
    mt_code (*run)(mt_rest_call *call, mt_err *err);
    const char *required, *optional; /* The body's keys, as words. Every route takes dbName. */
} mt_rest_handler;

/* Each ends with a NULL path. */
extern const mt_rest_handler mt_collection_routes[], mt_database_routes[], mt_index_routes[],
    mt_job_routes[], mt_load_routes[], mt_partition_routes[], mt_query_routes[], mt_search_routes[];

/* These describe what call->ref names, and keep it in call->info. */
mt_code mt_rest_collection(mt_rest_call *call, const mt_collection_info **out, mt_err *err);
mt_code mt_rest_database(mt_rest_call *call, const mt_database_info **out, mt_err *err);

/* Steps that collections/create and collections/describe share with the routes that own them. */
mt_code mt_rest_create_indexes(mt_rest_call *call, mt_err *err);
mt_code mt_rest_load(mt_rest_call *call, mt_err *err);
const char *mt_rest_load_state_name(mt_load_state state);

#define MT_CONSISTENCY_LEVELS "Strong Session Bounded Eventually Customized"
