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

const mt_kernels mt_kernels_avx2 = {"AVX2", dots, squared_norm};
#endif
