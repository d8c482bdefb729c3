#include "index/kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>
#include <string.h>

/* A vector is two registers, since a sum must be spread over 8. */
#define TARGET
enum { LANES = 8, TILE_QUERIES = 2 };
typedef float32x4x2_t vector;

static inline vector zero(void)
{
    return (vector){{vdupq_n_f32(0), vdupq_n_f32(0)}};
}

static inline vector load(const float *from)
{
    return (vector){{vld1q_f32(from), vld1q_f32(from + 4)}};
}

static inline vector load_some(const float *from, size_t count)
{
    float padded[LANES] = {0};
    return load(memcpy(padded, from, count * sizeof *from));
}

static inline vector multiply_add(vector a, vector b, vector sum)
{
    return (vector){
        {vfmaq_f32(sum.val[0], a.val[0], b.val[0]), vfmaq_f32(sum.val[1], a.val[1], b.val[1])}};
}

static inline void store_sums(const vector sums[4], float *out)
{
    for (size_t i = 0; i < 4; i++)
        out[i] = vaddvq_f32(vaddq_f32(sums[i].val[0], sums[i].val[1]));
}

#include "index/kernels_tiled.h"

enum { PANEL_TILE_VECTORS = 4, ROWS_IN_VECTOR = 4, RUN_GROUPS = MT_CODE_RUN / MT_CODE_GROUP };

/* 16 rows for one query. A run is summed in 16 bits, from codes made signed again. */
static inline void panel_tile(const uint8_t *panel, const int8_t *codes, size_t size,
                              int32_t offset, int32_t *out)
{
    int32x4_t totals[2 * PANEL_TILE_VECTORS] = {0};
    for (size_t first = 0; first < size / MT_CODE_GROUP; first += RUN_GROUPS) {
        int16x8_t sums[2 * PANEL_TILE_VECTORS] = {0};
        for (size_t group = first; group < first + RUN_GROUPS; group++) {
            int8x16_t query = vreinterpretq_s8_s32(vdupq_n_s32(code_group(codes, group)));
            UNROLLED (v, PANEL_TILE_VECTORS) {
                uint8x16_t stored =
                    vld1q_u8(panel + group * MT_PANEL_ROWS * MT_CODE_GROUP + 16 * v);
                int8x16_t rows = vreinterpretq_s8_u8(veorq_u8(stored, vdupq_n_u8(MT_CODE_ZERO)));
                sums[2 * v] = vmlal_s8(sums[2 * v], vget_low_s8(rows), vget_low_s8(query));
                sums[2 * v + 1] = vmlal_high_s8(sums[2 * v + 1], rows, query);
            }
        }
        UNROLLED (i, 2 * PANEL_TILE_VECTORS)
            totals[i] = vpadalq_s16(totals[i], sums[i]);
    }
    UNROLLED (v, PANEL_TILE_VECTORS)
        vst1q_s32(out + v * ROWS_IN_VECTOR,
                  vaddq_s32(vpaddq_s32(totals[2 * v], totals[2 * v + 1]), vdupq_n_s32(offset)));
}

static void panel_dots(const uint8_t *panel, mt_narrow_codes queries, int32_t *out)
{
    size_t runs = queries.size / MT_CODE_RUN;
    for (size_t row = 0; row < MT_PANEL_ROWS; row += PANEL_TILE_VECTORS * ROWS_IN_VECTOR)
        for (size_t q = 0; q < queries.count; q++)
            panel_tile(panel + row * MT_CODE_GROUP, queries.codes + q * queries.size, queries.size,
                       queries.starts[q * (runs + 1) + runs], out + q * MT_PANEL_ROWS + row);
}

static void row_dots(const int8_t *const *rows, size_t count, const int16_t *query, size_t size,
                     size_t ahead, int32_t *out)
{
    for (size_t r = 0; r < count; r++) {
        int32x4_t sums[4] = {0};
        for (size_t i = 0; i < size; i += 16) {
            __builtin_prefetch(rows[r] + i + ahead);
            UNROLLED (half, 2) {
                int16x8_t row = vmovl_s8(vld1_s8(rows[r] + i + 8 * half)),
                          wide = vld1q_s16(query + i + 8 * half);
                sums[2 * half] = vmlal_s16(sums[2 * half], vget_low_s16(row), vget_low_s16(wide));
                sums[2 * half + 1] = vmlal_high_s16(sums[2 * half + 1], row, wide);
            }
        }
        out[r] = vaddvq_s32(vaddq_s32(vaddq_s32(sums[0], sums[1]), vaddq_s32(sums[2], sums[3])));
    }
}

static uint64_t sift_panel(const int32_t *products, const mt_panel_terms *rows,
                           const mt_panel_query *query)
{
    uint64_t out = 0;
    for (size_t at = 0; at < MT_PANEL_ROWS; at += ROWS_IN_VECTOR) {
        float32x4_t product =
            vcvtq_f32_s32(vsubq_s32(vld1q_s32(products + at), vdupq_n_s32(query->offset)));
        float32x4_t floor =
            vfmsq_f32(vld1q_f32(rows->bases + at), vmulq_f32(product, vld1q_f32(rows->scales + at)),
                      vdupq_n_f32(query->scale));
        UNROLLED (d, MT_DOUBTS)
            floor =
                vfmsq_f32(floor, vld1q_f32(rows->doubts[d] + at), vdupq_n_f32(query->doubts[d]));
        out |= (uint64_t)vaddvq_u32(
                   vandq_u32(vcgtq_f32(floor, vdupq_n_f32(query->limit)), (uint32x4_t){1, 2, 4, 8}))
               << at;
    }
    return ~out;
}

static uint32_t sift_block(const uint8_t *block, const mt_block_query *query, float limit,
                           float *floors)
{
    uint16x8_t sums[4] = {0};
    for (size_t i = 0; i < query->code_size; i++) {
        uint8x16x2_t codes = vld2q_u8(block + i * MT_BLOCK_LANES);
        uint8x16_t low = vld1q_u8(query->tables + 32 * i),
                   high = vld1q_u8(query->tables + 32 * i + 16);
        UNROLLED (half, 2) {
            uint8x16_t entries =
                vaddq_u8(vqtbl1q_u8(low, vandq_u8(codes.val[half], vdupq_n_u8(15))),
                         vqtbl1q_u8(high, vshrq_n_u8(codes.val[half], 4)));
            sums[2 * half] = vaddw_u8(sums[2 * half], vget_low_u8(entries));
            sums[2 * half + 1] = vaddw_high_u8(sums[2 * half + 1], entries);
        }
    }
    const float *terms = (const float *)(block + query->code_size * MT_BLOCK_LANES);
    uint32_t below = 0;
    UNROLLED (v, MT_BLOCK_LANES / 4) {
        uint32x4_t sum = v % 2 ? vmovl_high_u16(sums[v / 2]) : vmovl_u16(vget_low_u16(sums[v / 2]));
        float32x4_t product =
            vfmaq_n_f32(vdupq_n_f32(query->shift), vcvtq_f32_u32(sum), query->scale);
        float32x4_t floor =
            vfmsq_f32(vld1q_f32(terms + 4 * v), vld1q_f32(terms + MT_BLOCK_LANES + 4 * v), product);
        vst1q_f32(floors + 4 * v, floor);
        below |=
            vaddvq_u32(vandq_u32(vcltq_f32(floor, vdupq_n_f32(limit)), (uint32x4_t){1, 2, 4, 8}))
            << 4 * v;
    }
    return below;
}

static void count_bits(const uint8_t *rows, uint64_t selected, const uint8_t *query, size_t size,
                       bool either, int32_t *out)
{
    for (; selected; selected &= selected - 1) {
        size_t place = (size_t)__builtin_ctzll(selected), at = 0;
        const uint8_t *row = rows + place * size;
        uint32x4_t sums = vdupq_n_u32(0);
        for (; at + 16 <= size; at += 16) {
            uint8x16_t a = vld1q_u8(row + at), b = vld1q_u8(query + at);
            sums =
                vpadalq_u16(sums, vpaddlq_u8(vcntq_u8(either ? vorrq_u8(a, b) : veorq_u8(a, b))));
        }
        out[place] = (int32_t)vaddvq_u32(sums) + mt_count_row_bits(row, query, at, size, either);
    }
}

const mt_kernels mt_kernels_neon = {
    "NEON",   dots,       squared_norm, panel_dots, INT8_MAX, MT_SHORT_RUN_LIMIT,
    row_dots, sift_panel, sift_block,   count_bits};
#endif
