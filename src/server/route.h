/* What a call does, which decides who may make it and where it waits. */
#pragma once

typedef enum {
    MT_ROUTE_UNKNOWN,
    MT_ROUTE_DESCRIBE, /* Reads the catalog. */
    MT_ROUTE_READ,     /* Reads rows. */
    MT_ROUTE_LOAD,     /* A change, unless the collection is loaded already. */
    MT_ROUTE_CHANGE,
} mt_route_kind;
