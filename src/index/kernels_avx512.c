#include "index/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512vnni")))
enum { LANES = 16, TILE_QUERIES = 6 };
typedef __m512 vector;

#define zero _mm512_setzero_ps
#define load _mm512_loadu_ps
#define multiply_add _mm512_fmadd_ps

TARGET static inline vector load_some(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

TARGET static inline void store_sums(const vector sums[4], float *out)
{
    vector ab = _mm512_unpacklo_ps(sums[0], sums[1]) + _mm512_unpackhi_ps(sums[0], sums[1]);
    vector cd = _mm512_unpacklo_ps(sums[2], sums[3]) + _mm512_unpackhi_ps(sums[2], sums[3]);
    vector all = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xee);
    __m256 half = _mm512_castps512_ps256(all + _mm512_shuffle_f32x4(all, all, 0xee));
    _mm_storeu_ps(out, _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1));
}

#include "index/kernels_tiled.h"

/* `count` is a constant. */
INLINE void coded_tile(const uint8_t *panel, const int8_t *queries, size_t count, size_t groups,
                       int32_t *out)
{
    __m512i sums[TILE_QUERIES][PANEL_VECTORS], rows[PANEL_VECTORS];
    UNROLLED (q, count)
        UNROLLED (v, PANEL_VECTORS)
            sums[q][v] = _mm512_setzero_si512();
    for (size_t group = 0; group < groups; group++, panel += MT_PANEL_ROWS * MT_CODE_GROUP) {
        UNROLLED (v, PANEL_VECTORS)
            rows[v] = _mm512_loadu_si512(panel + v * sizeof(vector));
        UNROLLED (q, count) {
            __m512i query = _mm512_set1_epi32(code_group(queries, q * groups + group));
            /* Through the intrinsic, GCC copies every sum to another register and back. */
            UNROLLED (v, PANEL_VECTORS)
                __asm__("vpdpbusd %2, %1, %0" : "+v"(sums[q][v]) : "v"(rows[v]), "v"(query));
        }
    }
    UNROLLED (q, count)
        UNROLLED (v, PANEL_VECTORS)
            _mm512_storeu_si512(out + q * MT_PANEL_ROWS + v * LANES, sums[q][v]);
}

TARGET static void panel_dots(const uint8_t *panel, mt_narrow_codes queries, int32_t *out)
{
    for (size_t q = 0; q < queries.count; q += TILE_QUERIES)
        UNROLLED (less, TILE_QUERIES)
            if (MT_MIN(queries.count - q, (size_t)TILE_QUERIES) == less + 1)
                coded_tile(panel, queries.codes + q * queries.size, less + 1,
                           queries.size / MT_CODE_GROUP, out + q * MT_PANEL_ROWS);
}

const mt_kernels mt_kernels_avx512 = {"AVX-512",          dots,
                                      squared_norm,       panel_dots,
                                      INT8_MAX,           0,
                                      mt_row_dots_avx2,   mt_sift_panel_avx2,
                                      mt_sift_block_avx2, mt_count_bits_avx2};

#endif
