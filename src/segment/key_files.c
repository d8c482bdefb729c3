#include "segment/key_files.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/path.h"

enum { MAX_STATS_SIZE = 256 << 20 };

mt_names mt_key_files(const mt_fragment *fragment, const mt_field *key)
{
    char name[48];
    snprintf(name, sizeof name, MT_KEY_STATS_PREFIX "%" PRId64, key->id);
    const mt_manifest_stat *stat = mt_manifest_find_stat(&fragment->files, name);
    return stat ? stat->paths : (mt_names){0};
}

mt_names mt_key_files_needed(mt_names files)
{
    for (size_t i = 0; i < files.count; i++)
        if (strcmp(mt_path_name(files.items[i]), "1") == 0)
            return (mt_names){&files.items[i], 1};
    return files;
}

mt_code mt_key_files_read(mt_store *store, mt_names files, const mt_field *key, mt_arena *arena,
                          mt_key_stats *stats, mt_err *err)
{
    stats->string_keys = key->type != MT_INT64;
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < files.count; i++) {
        mt_arena scratch = {0};
        mt_bytes content;
        if (!(rc = mt_store_get(store, files.items[i], MAX_STATS_SIZE, &scratch, &content, err)))
            rc = mt_key_stats_add(stats, content, arena, err);
        mt_arena_release(&scratch);
    }
    return rc;
}
