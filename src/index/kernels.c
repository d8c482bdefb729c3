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

const mt_kernels mt_kernels_scalar = {"scalar", dots, squared_norm, NULL, 0, count_bits};

const mt_kernels *mt_kernels_usable(size_t rank)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vnni") && rank-- == 0)
        return &mt_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && rank-- == 0)
        return &mt_kernels_avx2;
#endif
    return rank == 0 ? &mt_kernels_scalar : NULL;
}
