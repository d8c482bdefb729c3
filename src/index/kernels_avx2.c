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

enum { PANEL_TILE_QUERIES = 5, PANEL_TILE_VECTORS = 2, RUN_GROUPS = MT_CODE_RUN / MT_CODE_GROUP };

/* A run is summed in 16 bits, which spares half of the multiplications. The sums may wrap on the
 * way, but their starts take the codes' zero out, and what remains fits. `count` is a constant. */
INLINE void panel_tile(const uint8_t *panel, const int8_t *codes, const int32_t *starts,
                       size_t count, size_t size, int32_t *out)
{
    size_t runs = size / MT_CODE_RUN;
    for (size_t run = 0; run < runs; run++) {
        __m256i sums[PANEL_TILE_QUERIES][PANEL_TILE_VECTORS], rows[PANEL_TILE_VECTORS];
        UNROLLED (q, count)
            sums[q][0] = sums[q][1] = _mm256_set1_epi32(starts[q * (runs + 1) + run]);
        UNROLLED (group, RUN_GROUPS) {
            UNROLLED (v, PANEL_TILE_VECTORS)
                rows[v] = _mm256_loadu_si256((const __m256i *)panel +
                                             (run * RUN_GROUPS + group) * PANEL_VECTORS + v);
            UNROLLED (q, count) {
                __m256i query =
                    _mm256_set1_epi32(code_group(codes + q * size + run * MT_CODE_RUN, group));
                /* Through the intrinsic, GCC reorders the sums and runs out of registers. */
                UNROLLED (v, PANEL_TILE_VECTORS)
                    __asm__ volatile("vpaddw %1, %0, %0"
                                     : "+x"(sums[q][v])
                                     : "x"(_mm256_maddubs_epi16(rows[v], query)));
            }
        }
        UNROLLED (q, count) {
            UNROLLED (v, PANEL_TILE_VECTORS) {
                __m256i *total = (__m256i *)(out + q * MT_PANEL_ROWS) + v;
                __m256i before = run ? _mm256_loadu_si256(total)
                                     : _mm256_set1_epi32(starts[q * (runs + 1) + runs]);
                _mm256_storeu_si256(
                    total,
                    _mm256_add_epi32(before, _mm256_madd_epi16(sums[q][v], _mm256_set1_epi16(1))));
            }
        }
    }
}

TARGET static void panel_dots(const uint8_t *panel, mt_narrow_codes queries, int32_t *out)
{
    for (size_t q = 0; q < queries.count; q += PANEL_TILE_QUERIES)
        for (size_t row = 0; row < MT_PANEL_ROWS; row += PANEL_TILE_VECTORS * LANES)
            UNROLLED (less, PANEL_TILE_QUERIES)
                if (MT_MIN(queries.count - q, (size_t)PANEL_TILE_QUERIES) == less + 1)
                    panel_tile(panel + row * MT_CODE_GROUP, queries.codes + q * queries.size,
                               queries.starts + q * (queries.size / MT_CODE_RUN + 1), less + 1,
                               queries.size, out + q * MT_PANEL_ROWS + row);
}

INLINE __m256i wide_products(const int8_t *row, const int16_t *query)
{
    return _mm256_madd_epi16(_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)row)),
                             _mm256_loadu_si256((const __m256i *)query));
}

TARGET void mt_row_dots_avx2(const int8_t *const *rows, size_t count, const int16_t *query,
                             size_t size, size_t ahead, int32_t *out)
{
    for (size_t first = 0; first < count; first += MT_TILE_ROWS) {
        __m256i sums[MT_TILE_ROWS];
        UNROLLED (r, MT_TILE_ROWS) {
            const int8_t *row = rows[first + r];
            sums[r] = _mm256_setzero_si256();
            for (size_t i = 0; i < size; i += MT_CODE_RUN) {
                __builtin_prefetch(row + i + ahead);
                sums[r] = _mm256_add_epi32(
                    sums[r], _mm256_add_epi32(wide_products(row + i, query + i),
                                              wide_products(row + i + 16, query + i + 16)));
            }
        }
        __m256i all = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]),
                                        _mm256_hadd_epi32(sums[2], sums[3]));
        _mm_storeu_si128((__m128i *)(out + first), _mm_add_epi32(_mm256_castsi256_si128(all),
                                                                 _mm256_extracti128_si256(all, 1)));
    }
}

TARGET uint64_t mt_sift_panel_avx2(const int32_t *products, const mt_panel_terms *rows,
                                   const mt_panel_query *query)
{
    uint64_t left = 0;
    UNROLLED (v, PANEL_VECTORS) {
        size_t at = v * LANES;
        vector product = _mm256_cvtepi32_ps(
            _mm256_sub_epi32(_mm256_loadu_si256((const __m256i *)(products + at)),
                             _mm256_set1_epi32(query->offset)));
        vector floor = _mm256_fnmadd_ps(product * load(rows->scales + at),
                                        _mm256_set1_ps(query->scale), load(rows->bases + at));
        UNROLLED (d, MT_DOUBTS)
            floor = _mm256_fnmadd_ps(load(rows->doubts[d] + at), _mm256_set1_ps(query->doubts[d]),
                                     floor);
        left |= (uint64_t)_mm256_movemask_ps(
                    _mm256_cmp_ps(floor, _mm256_set1_ps(query->limit), _CMP_NGT_UQ))
                << at;
    }
    return left;
}

INLINE __m256i look_up(const uint8_t *table, __m256i codes)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                               codes & _mm256_set1_epi8(15));
}

TARGET uint32_t mt_sift_block_avx2(const uint8_t *block, const mt_block_query *query, float limit,
                                   float *floors)
{
    __m256i both = _mm256_setzero_si256(), odd = both;
    const uint8_t *tables = query->tables, *end = block + query->code_size * MT_BLOCK_LANES;
#pragma GCC unroll 2
    for (; block < end; block += MT_BLOCK_LANES, tables += 32) {
        __m256i codes = _mm256_loadu_si256((const __m256i *)block);
        __m256i entries = _mm256_add_epi8(look_up(tables, codes),
                                          look_up(tables + 16, _mm256_srli_epi16(codes, 4)));
        both = _mm256_add_epi16(both, entries);
        odd = _mm256_add_epi16(odd, _mm256_srli_epi16(entries, 8));
    }
    __m256i even = _mm256_sub_epi16(both, _mm256_slli_epi16(odd, 8));
    __m128i sums[] = {_mm256_castsi256_si128(even), _mm256_extracti128_si256(even, 1),
                      _mm256_castsi256_si128(odd), _mm256_extracti128_si256(odd, 1)};
    uint32_t below = 0;
    UNROLLED (v, MT_COUNT(sums)) {
        const float *terms = (const float *)end + v * LANES;
        vector product = multiply_add(_mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(sums[v])),
                                      _mm256_set1_ps(query->scale), _mm256_set1_ps(query->shift));
        vector floor = _mm256_fnmadd_ps(load(terms + MT_BLOCK_LANES), product, load(terms));
        _mm256_storeu_ps(floors + v * LANES, floor);
        below |=
            (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(floor, _mm256_set1_ps(limit), _CMP_LT_OQ))
            << v * LANES;
    }
    return below;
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
const mt_kernels mt_kernels_avx2 = {"AVX2",
                                    dots,
                                    squared_norm,
                                    panel_dots,
                                    64,
                                    MT_SHORT_RUN_LIMIT,
                                    mt_row_dots_avx2,
                                    mt_sift_panel_avx2,
                                    mt_sift_block_avx2,
                                    mt_count_bits_avx2};
#endif
