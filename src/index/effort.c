#include "index/effort.h"

#include <math.h>

#include "base/text.h"
#include "index/definition.h"

enum { DEFAULT_NLIST = 128, DEFAULT_NPROBE = 8, LEAST_EF = 16, EXACT_LEVEL = 10 };

/* Lists of the same mean size hold more rows near a query than this share of all rows. */
static const double CROWDING = 1.5;

mt_code mt_effort_of_index(mt_pairs params, mt_arena *arena, mt_effort *out, mt_err *err)
{
    MT_TRY(mt_index_flatten(params, arena, &params, err));
    const char *type = mt_pairs_get(params, "index_type");
    type = type ? type : "";
    *out = (mt_effort){.approximate = mt_word_place("FLAT GPU_BRUTE_FORCE", mt_text(type)) < 0,
                       .graph = strstr(type, "HNSW") || strstr(type, "DISKANN") ||
                                strstr(type, "CAGRA")};
    if (!strstr(type, "IVF") && !strstr(type, "SCANN"))
        return MT_OK;
    int64_t nlist = DEFAULT_NLIST;
    MT_TRY(mt_pairs_integer(params, "nlist", 1, &nlist, err));
    out->nlist = (size_t)nlist;
    return MT_OK;
}

static double share_for(const mt_effort *effort, size_t limit, double usual, size_t list_count)
{
    if (effort->level >= EXACT_LEVEL || usual >= 1)
        return 1;
    double level = effort->level ? exp2((double)effort->level - 1) : 1;
    if (effort->nlist) {
        double probes = (double)(effort->nprobe ? effort->nprobe : DEFAULT_NPROBE);
        double share = level * CROWDING * probes / (double)MT_MIN(effort->nlist, list_count);
        return effort->nprobe ? share : fmax(share, level * usual);
    }
    if (effort->graph || effort->ef) {
        size_t ef = MT_MAX(effort->ef ? effort->ef : (size_t)LEAST_EF, limit);
        return level * usual * pow((double)ef / (double)limit, 0.8) * 1.5;
    }
    return level * (effort->nprobe ? (double)effort->nprobe / (double)list_count : usual);
}

mt_reach mt_effort_reach(const mt_effort *effort, size_t limit, double measured, size_t list_count)
{
    double usual = measured * sqrt((double)MT_MAX(limit, 10) / 10);
    double share = effort->approximate ? share_for(effort, limit, usual, list_count) : 1;
    /* The rows that estimates lose should stay few beside those that lie in other lists. */
    return (mt_reach){share, (float)fmin(fmax(2 + 0.35 * log2(share / usual), 1.2), 4.5)};
}
