#include "index/kernels.h"

enum { LANES = 16 };

static float dot(const float *a, const float *b, size_t dim)
{
    float sums[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= dim; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < dim; i++)
        total += a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

static void dots(const float *const *rows, size_t row_count, const float *queries,
                 size_t query_count, size_t dim, float *out)
{
    for (size_t r = 0; r < row_count; r++)
        for (size_t q = 0; q < query_count; q++)
            out[q * MT_PANEL_ROWS + r] = dot(rows[r], queries + q * dim, dim);
}

static float squared_norm(const float *row, size_t dim)
{
    return dot(row, row, dim);
}

static void count_bits(const uint8_t *rows, uint64_t selected, const uint8_t *query, size_t size,
                       bool either, int32_t *out)
{
    for (; selected; selected &= selected - 1) {
        size_t row = (size_t)__builtin_ctzll(selected);
        out[row] = mt_count_row_bits(rows + row * size, query, 0, size, either);
    }
}

static void panel_dots(const uint8_t *panel, mt_narrow_codes queries, int32_t *out)
{
    for (size_t q = 0; q < queries.count; q++, out += MT_PANEL_ROWS) {
        int32_t sums[MT_PANEL_ROWS * MT_CODE_GROUP] = {0};
        for (size_t i = 0; i < queries.size; i += MT_CODE_GROUP)
            for (size_t r = 0; r < MT_PANEL_ROWS; r++)
                for (size_t j = 0; j < MT_CODE_GROUP; j++)
                    sums[r * MT_CODE_GROUP + j] +=
                        panel[i * MT_PANEL_ROWS + r * MT_CODE_GROUP + j] *
                        queries.codes[q * queries.size + i + j];
        for (size_t r = 0; r < MT_PANEL_ROWS; r++)
            out[r] = sums[4 * r] + sums[4 * r + 1] + sums[4 * r + 2] + sums[4 * r + 3];
    }
}

static void row_dots(const int8_t *const *rows, size_t count, const int16_t *query, size_t size,
                     size_t ahead, int32_t *out)
{
    (void)ahead;
    for (size_t r = 0; r < count; r++) {
        int32_t sum = 0;
        for (size_t i = 0; i < size; i++)
            sum += rows[r][i] * query[i];
        out[r] = sum;
    }
}

static uint64_t sift_panel(const int32_t *products, const mt_panel_terms *rows,
                           const mt_panel_query *query)
{
    uint64_t left = 0;
    for (size_t i = 0; i < MT_PANEL_ROWS; i++) {
        float floor =
            rows->bases[i] - (float)(products[i] - query->offset) * rows->scales[i] * query->scale;
        for (size_t d = 0; d < MT_DOUBTS; d++)
            floor -= rows->doubts[d][i] * query->doubts[d];
        left |= (uint64_t) !(floor > query->limit) << i;
    }
    return left;
}

static uint32_t sift_block(const uint8_t *block, const mt_block_query *query, float limit,
                           float *floors)
{
    const float *terms = (const float *)(block + query->code_size * MT_BLOCK_LANES);
    uint32_t below = 0;
    for (size_t row = 0; row < MT_BLOCK_LANES; row++) {
        int sum = 0;
        for (size_t i = 0; i < query->code_size; i++) {
            uint8_t byte = block[i * MT_BLOCK_LANES + mt_block_lane(row)];
            sum += query->tables[32 * i + (byte & 15)] + query->tables[32 * i + 16 + (byte >> 4)];
        }
        floors[row] =
            terms[row] - terms[MT_BLOCK_LANES + row] * (query->scale * (float)sum + query->shift);
        below |= (uint32_t)(floors[row] < limit) << row;
    }
    return below;
}

const mt_kernels mt_kernels_scalar = {"scalar", dots,     squared_norm, panel_dots, INT8_MAX,
                                      0,        row_dots, sift_panel,   sift_block, count_bits};

const mt_kernels *mt_kernels_usable(size_t rank)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vnni") && rank-- == 0)
        return &mt_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && rank-- == 0)
        return &mt_kernels_avx2;
#elif defined(__aarch64__)
    if (rank-- == 0)
        return &mt_kernels_neon;
#endif
    return rank == 0 ? &mt_kernels_scalar : NULL;
}
