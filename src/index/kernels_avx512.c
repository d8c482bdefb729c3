#include "index/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))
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

const mt_kernels mt_kernels_avx512 = {"AVX-512", dots, squared_norm};
#endif
