#include "index/ivf/assign.h"

#include <math.h>

#include "base/vectorised.h"

mt_assigner mt_assigner_new(const mt_quantiser_shape *shape, mt_arena *arena)
{
    size_t padded = (shape->list_count + MT_PANEL_ROWS - 1) / MT_PANEL_ROWS * MT_PANEL_ROWS;
    uint8_t *panels = mt_arena_alloc(arena, padded + 1, MT_MAX(shape->width, 64U));
    panels = panels ? panels + (0 - (uintptr_t)panels) % 64 : NULL;
    return (mt_assigner){shape->width, shape->list_count, panels, MT_NEW(arena, float, padded),
                         MT_NEW(arena, float, padded)};
}

void mt_assigner_set(const mt_assigner *assigner, mt_sketch centroids)
{
    for (size_t first = 0; first < assigner->count; first += MT_PANEL_ROWS) {
        const int8_t *codes[MT_PANEL_ROWS];
        for (size_t i = first; i < first + MT_PANEL_ROWS; i++) {
            const mt_sketch_row *row = mt_sketch_at(centroids, MT_MIN(i, assigner->count - 1));
            codes[i - first] = row->codes;
            assigner->squares[i] = i < assigner->count ? row->norm * row->norm : INFINITY;
            assigner->scales[i] = row->rounding.scale;
        }
        mt_panel_fill(codes, assigner->width, assigner->panels + first * assigner->width);
    }
}

VECTORISED void mt_assign(const mt_assigner *assigner, mt_narrow points, size_t count,
                          uint16_t *out)
{
    const mt_kernels *kernels = mt_kernels_usable(0);
    int32_t products[MT_QUERY_BLOCK * MT_PANEL_ROWS];
    float best[MT_QUERY_BLOCK], costs[MT_PANEL_ROWS];
    for (size_t p = 0; p < count; p++) {
        best[p] = INFINITY;
        out[p] = 0;
    }
    for (size_t first = 0; first < assigner->count; first += MT_PANEL_ROWS) {
        const float *squares = assigner->squares + first, *scales = assigner->scales + first;
        kernels->panel_dots(assigner->panels + first * assigner->width,
                            mt_narrow_first(points, count), products);
        for (size_t p = 0; p < count; p++) {
            int32_t offset = mt_narrow_offset(points, p), improves = 0;
            float factor = 2 * points.roundings[p].scale, so_far = best[p];
            for (size_t i = 0; i < MT_PANEL_ROWS; i++) {
                costs[i] = squares[i] -
                           (float)(products[p * MT_PANEL_ROWS + i] - offset) * scales[i] * factor;
                improves |= costs[i] < so_far;
            }
            for (size_t i = 0; improves && i < MT_PANEL_ROWS; i++) {
                out[p] = costs[i] < best[p] ? (uint16_t)(first + i) : out[p];
                best[p] = costs[i] < best[p] ? costs[i] : best[p];
            }
        }
    }
}
