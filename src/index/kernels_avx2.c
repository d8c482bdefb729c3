#include "index/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))
enum { LANES = 8, TILE_QUERIES = 3 };
typedef __m256 vector;

#define zero _mm256_setzero_ps
#define load _mm256_loadu_ps
#define multiply_add _mm256_fmadd_ps

TARGET static inline vector load_some(const float *from, size_t count)
{
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

TARGET static inline void store_sums(const vector sums[4], float *out)
{
    vector all = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
    _mm_storeu_ps(out, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
}

#include "index/kernels_tiled.h"

TARGET static void coded_dots(const uint8_t *panel, const int8_t *queries, size_t query_count,
                              size_t groups, int32_t *out)
{
    for (size_t q = 0; q < query_count; q++) {
        __m256i sums[PANEL_VECTORS];
        UNROLLED (v, PANEL_VECTORS)
            sums[v] = _mm256_setzero_si256();
        for (size_t group = 0; group < groups; group++) {
            __m256i query = _mm256_set1_epi32(code_group(queries, q * groups + group));
            UNROLLED (v, PANEL_VECTORS) {
                __m256i rows =
                    _mm256_loadu_si256((const __m256i *)panel + group * PANEL_VECTORS + v);
                __m256i pairs = _mm256_maddubs_epi16(rows, query);
                sums[v] = _mm256_add_epi32(sums[v], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
        }
        UNROLLED (v, PANEL_VECTORS)
            _mm256_storeu_si256((__m256i *)(out + q * MT_PANEL_ROWS) + v, sums[v]);
    }
}

/* With larger query codes, a pair of products would saturate its 16 bits. */
const mt_kernels mt_kernels_avx2 = {"AVX2", dots, squared_norm, coded_dots, 64};
#endif
