/* The register-tiled kernels, written once for any vector width. The including file defines:
 *
 *   TARGET, LANES, TILE_QUERIES, the type `vector`, and the functions zero, load, load_some,
 *   multiply_add and store_sums (the four totals of four vectors).
 *
 * A tile is MT_TILE_ROWS rows by TILE_QUERIES queries, as many sums as the registers hold. Its rows
 * stay in the first-level cache while every query passes over them. */
#pragma once

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 8")

/* query_count and ahead_count are constants at each call, so the loops over them vanish. */
INLINE void tile(const float *const *rows, const float *const *ahead, size_t ahead_count,
                 const float *queries, size_t query_count, size_t dim, float *out)
{
    vector sums[TILE_QUERIES][MT_TILE_ROWS];
    UNROLLED for (size_t q = 0; q < query_count; q++)
        UNROLLED for (size_t r = 0; r < MT_TILE_ROWS; r++) sums[q][r] = zero();
    size_t i = 0;
    for (; i + LANES <= dim; i += LANES) {
        UNROLLED for (size_t r = 0; r < ahead_count; r++) __builtin_prefetch(ahead[r] + i);
        vector query[TILE_QUERIES];
        UNROLLED for (size_t q = 0; q < query_count; q++) query[q] = load(queries + q * dim + i);
        UNROLLED for (size_t r = 0; r < MT_TILE_ROWS; r++)
        {
            vector row = load(rows[r] + i);
            UNROLLED for (size_t q = 0; q < query_count; q++) sums[q][r] =
                multiply_add(row, query[q], sums[q][r]);
        }
    }
    UNROLLED for (size_t q = 0; q < query_count; q++)
    {
        if (i < dim) {
            vector query = load_some(queries + q * dim + i, dim - i);
            UNROLLED for (size_t r = 0; r < MT_TILE_ROWS; r++) sums[q][r] =
                multiply_add(load_some(rows[r] + i, dim - i), query, sums[q][r]);
        }
        store_sums(sums[q], out + q * MT_PANEL_ROWS);
    }
}

TARGET static void dots(const float *const *rows, size_t row_count, const float *queries,
                        size_t query_count, size_t dim, float *out)
{
    for (; row_count; row_count -= MT_TILE_ROWS, rows += MT_TILE_ROWS, out += MT_TILE_ROWS) {
        /* The next tile's rows come from memory while this one's are multiplied: a row beside
         * each full tile of queries, and what is left beside the first small one. */
        const float *const *ahead = rows + MT_TILE_ROWS;
        size_t q = 0, fetched = 0;
        for (; q + TILE_QUERIES <= query_count; q += TILE_QUERIES, fetched++)
            tile(rows, ahead + fetched % MT_TILE_ROWS, 1, queries + q * dim, TILE_QUERIES, dim,
                 out + q * MT_PANEL_ROWS);
        for (; q + 2 <= query_count; q += 2)
            tile(rows, ahead, MT_TILE_ROWS, queries + q * dim, 2, dim, out + q * MT_PANEL_ROWS);
        if (q < query_count)
            tile(rows, ahead, MT_TILE_ROWS, queries + q * dim, 1, dim, out + q * MT_PANEL_ROWS);
    }
}

TARGET static float squared_norm(const float *row, size_t dim)
{
    vector sums[MT_TILE_ROWS] = {zero(), zero(), zero(), zero()};
    size_t i = 0;
    for (; i + MT_TILE_ROWS * LANES <= dim; i += MT_TILE_ROWS * LANES)
        UNROLLED for (size_t s = 0; s < MT_TILE_ROWS; s++) sums[s] =
            multiply_add(load(row + i + s * LANES), load(row + i + s * LANES), sums[s]);
    for (; i < dim; i += LANES) {
        vector part = load_some(row + i, dim - i < LANES ? dim - i : LANES);
        sums[0] = multiply_add(part, part, sums[0]);
    }
    float totals[MT_TILE_ROWS];
    store_sums(sums, totals);
    return totals[0] + totals[1] + totals[2] + totals[3];
}
