#include "index/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma,popcnt")))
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

/* Looks up each half of a byte in a table of 16 counts. */
INLINE int32_t count_row_bits(const uint8_t *row, const uint8_t *query, size_t size, bool either)
{
    const __m256i counts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low = _mm256_set1_epi8(15);
    __m256i sums = _mm256_setzero_si256();
    size_t at = 0;
    for (; size >= 64 && at + 32 <= size; at += 32) {
        __m256i a = _mm256_loadu_si256((const __m256i *)(row + at)),
                b = _mm256_loadu_si256((const __m256i *)(query + at));
        __m256i bits = either ? a | b : a ^ b;
        __m256i bytes =
            _mm256_add_epi8(_mm256_shuffle_epi8(counts, bits & low),
                            _mm256_shuffle_epi8(counts, _mm256_srli_epi16(bits, 4) & low));
        sums += _mm256_sad_epu8(bytes, _mm256_setzero_si256());
    }
    return (at ? (int32_t)(sums[0] + sums[1] + sums[2] + sums[3]) : 0) +
           mt_count_row_bits(row, query, at, size, either);
}

TARGET void mt_count_bits_avx2(const uint8_t *rows, uint64_t selected, const uint8_t *query,
                               size_t size, bool either, int32_t *out)
{
    for (; selected; selected &= selected - 1) {
        size_t row = (size_t)__builtin_ctzll(selected);
        out[row] = either ? count_row_bits(rows + row * size, query, size, true)
                          : count_row_bits(rows + row * size, query, size, false);
    }
}

/* With larger query codes, a pair of products would saturate its 16 bits. */
const mt_kernels mt_kernels_avx2 = {"AVX2", dots, squared_norm, coded_dots, 64, mt_count_bits_avx2};
#endif
