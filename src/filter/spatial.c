#include "filter/spatial.h"

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/geometry.h"

/* The figures that Milvus measures with. */
static const double EARTH_RADIUS_METRES = 6371000, METRES_PER_DEGREE = 111320;
static const double RADIANS_PER_DEGREE = M_PI / 180;

struct mt_spatial {
    mt_spatial_test test;
    GEOSContextHandle_t geos;
    GEOSWKBReader *reader;
    GEOSGeometry *given;
    const GEOSPreparedGeometry *prepared;
    double longitude, latitude; /* Of the given point, for NEAR. */
    bool out_of_memory;
};

/* GEOS reports a C++ exception only by its text. */
static void note_error(const char *message, void *spatial)
{
    if (strstr(message, "bad_alloc"))
        ((mt_spatial *)spatial)->out_of_memory = true;
}

static bool read_point(const mt_spatial *spatial, const GEOSGeometry *point, double *x, double *y)
{
    return GEOSGeomTypeId_r(spatial->geos, point) == GEOS_POINT &&
           GEOSGeomGetX_r(spatial->geos, point, x) == 1 &&
           GEOSGeomGetY_r(spatial->geos, point, y) == 1;
}

static mt_code prepare(mt_spatial *spatial, mt_err *err)
{
    if (!(spatial->geos = GEOS_init_r()))
        return mt_out_of_memory(err);
    GEOSContext_setErrorMessageHandler_r(spatial->geos, note_error, spatial);
    if (!(spatial->reader = GEOSWKBReader_create_r(spatial->geos)))
        return mt_out_of_memory(err);
    if (spatial->test.relation == MT_SPATIAL_VALID)
        return MT_OK;
    mt_bytes wkb = spatial->test.wkb;
    spatial->given = GEOSWKBReader_read_r(spatial->geos, spatial->reader, wkb.data, wkb.size);
    if (!spatial->given || !(spatial->prepared = GEOSPrepare_r(spatial->geos, spatial->given)))
        return spatial->out_of_memory ? mt_out_of_memory(err)
                                      : mt_fail(err, MT_EPARAM, "the geometry cannot be used");
    if (spatial->test.relation == MT_SPATIAL_NEAR &&
        !read_point(spatial, spatial->given, &spatial->longitude, &spatial->latitude))
        return mt_fail(err, MT_EPARAM, "st_dwithin measures from a POINT");
    return MT_OK;
}

mt_code mt_spatial_open(const mt_spatial_test *test, mt_spatial **out, mt_err *err)
{
    mt_spatial *spatial = calloc(1, sizeof *spatial);
    *out = NULL;
    if (!spatial)
        return mt_out_of_memory(err);
    spatial->test = *test;
    mt_code code = prepare(spatial, err);
    if (code)
        mt_spatial_close(spatial);
    else
        *out = spatial;
    return code;
}

void mt_spatial_close(mt_spatial *spatial)
{
    if (!spatial)
        return;
    if (spatial->prepared)
        GEOSPreparedGeom_destroy_r(spatial->geos, spatial->prepared);
    if (spatial->given)
        GEOSGeom_destroy_r(spatial->geos, spatial->given);
    if (spatial->reader)
        GEOSWKBReader_destroy_r(spatial->geos, spatial->reader);
    if (spatial->geos)
        GEOS_finish_r(spatial->geos);
    free(spatial);
}

static double haversine(double degrees)
{
    double half = sin(degrees * RADIANS_PER_DEGREE / 2);
    return half * half;
}

/* Along a great circle to a point. To other shapes, flat degrees scaled for the latitude. */
static double metres_to(const mt_spatial *spatial, const GEOSGeometry *row)
{
    double x, y, degrees, narrowing = cos(spatial->latitude * RADIANS_PER_DEGREE);
    if (read_point(spatial, row, &x, &y)) {
        double chord = haversine(y - spatial->latitude) +
                       narrowing * cos(y * RADIANS_PER_DEGREE) * haversine(x - spatial->longitude);
        return 2 * EARTH_RADIUS_METRES * asin(sqrt(MT_MIN(chord, 1)));
    }
    if (GEOSisEmpty_r(spatial->geos, row) ||
        !GEOSDistance_r(spatial->geos, row, spatial->given, &degrees))
        return NAN;
    return degrees * METRES_PER_DEGREE * sqrt((1 + narrowing * narrowing) / 2);
}

/* GEOS gives 2 where it cannot decide, as with some invalid polygons. Milvus takes that as no. */
static bool relates(const mt_spatial *spatial, const GEOSGeometry *row)
{
    GEOSContextHandle_t geos = spatial->geos;
    const GEOSPreparedGeometry *given = spatial->prepared;
    switch (spatial->test.relation) {
    case MT_SPATIAL_EQUALS: return GEOSEquals_r(geos, row, spatial->given) == 1;
    case MT_SPATIAL_TOUCHES: return GEOSPreparedTouches_r(geos, given, row) == 1;
    case MT_SPATIAL_OVERLAPS: return GEOSPreparedOverlaps_r(geos, given, row) == 1;
    case MT_SPATIAL_CROSSES: return GEOSPreparedCrosses_r(geos, given, row) == 1;
    case MT_SPATIAL_INTERSECTS: return GEOSPreparedIntersects_r(geos, given, row) == 1;
    /* The prepared geometry comes first, so these two swap. */
    case MT_SPATIAL_CONTAINS: return GEOSPreparedWithin_r(geos, given, row) == 1;
    case MT_SPATIAL_WITHIN: return GEOSPreparedContains_r(geos, given, row) == 1;
    case MT_SPATIAL_NEAR: return metres_to(spatial, row) <= spatial->test.metres;
    default: return GEOSisValid_r(geos, row) == 1;
    }
}

mt_code mt_spatial_holds(mt_spatial *spatial, mt_bytes wkb, bool *holds, mt_err *err)
{
    GEOSGeometry *row = NULL;
    if (mt_geometry_is_well_formed(wkb))
        row = GEOSWKBReader_read_r(spatial->geos, spatial->reader, wkb.data, wkb.size);
    bool readable = row != NULL;
    *holds = readable && relates(spatial, row);
    if (readable)
        GEOSGeom_destroy_r(spatial->geos, row);
    if (spatial->out_of_memory)
        return mt_out_of_memory(err);
    if (!readable && spatial->test.relation != MT_SPATIAL_VALID)
        return mt_fail(err, MT_ECORRUPT, "a stored geometry is not readable WKB");
    return MT_OK;
}
