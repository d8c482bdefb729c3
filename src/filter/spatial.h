/* The st_* tests of stored geometries against one that the filter names. */
#pragma once

#include "base/error.h"

typedef enum {
    MT_SPATIAL_EQUALS,
    MT_SPATIAL_TOUCHES,
    MT_SPATIAL_OVERLAPS,
    MT_SPATIAL_CROSSES,
    MT_SPATIAL_CONTAINS,
    MT_SPATIAL_INTERSECTS,
    MT_SPATIAL_WITHIN,
    MT_SPATIAL_NEAR,
    MT_SPATIAL_VALID,
} mt_relation;

typedef struct {
    mt_relation relation;
    mt_bytes wkb;  /* Well formed. Unused by VALID. */
    double metres; /* For NEAR. */
} mt_spatial_test;

/* Belongs to one thread, as GEOS's objects do. */
typedef struct mt_spatial mt_spatial;

/* Fails with MT_EPARAM if the test's geometry does not suit it. The caller closes *out. */
mt_code mt_spatial_open(const mt_spatial_test *test, mt_spatial **out, mt_err *err);
void mt_spatial_close(mt_spatial *spatial);

/* An unreadable geometry is not valid, and fails every other test with MT_ECORRUPT. */
mt_code mt_spatial_holds(mt_spatial *spatial, mt_bytes wkb, bool *holds, mt_err *err);
