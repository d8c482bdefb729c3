#include "store/walk.h"

#include <stdlib.h>

#include "base/text.h"
#include "store/path.h"

typedef struct {
    const char *address;
    mt_arena scratch;
    mt_listing inside;
} folder;

typedef struct {
    const mt_walk *walk;
    folder *folders;
    size_t count, level_start;
    mt_names files;
    atomic_size_t files_found, folders_found; /* A level may be far past the limits. */
} walker;

static mt_code list_folder(void *context, size_t index, size_t lane, mt_err *err)
{
    (void)lane;
    walker *w = context;
    folder *f = &w->folders[w->level_start + index];
    MT_TRY(w->walk->list(w->walk->context, f->address, &f->scratch, &f->inside, err));
    size_t folders = 0;
    for (size_t i = 0; i < f->inside.count; i++)
        folders += f->inside.items[i].folder;
    w->folders_found += folders;
    w->files_found += f->inside.count - folders;
    if (w->folders_found > w->walk->most_folders)
        return mt_fail(err, MT_ETOOLARGE, "%s has more than %zu folders; name a longer prefix",
                       w->folders->address, w->walk->most_folders);
    if (w->files_found > MT_MAX_FILES)
        return mt_fail(err, MT_ETOOLARGE, "%s has more than %d files", w->folders->address,
                       MT_MAX_FILES);
    return MT_OK;
}

static void add_folder(walker *w, const char *address, mt_arena *arena)
{
    folder *grown = mt_arena_grow(arena, w->folders, w->count, sizeof *grown);
    if (grown)
        (w->folders = grown)[w->count++] = (folder){.address = address};
}

static void take_entries(walker *w, size_t index, mt_arena *arena)
{
    folder f = w->folders[index];
    for (size_t i = 0; !arena->failed && i < f.inside.count; i++) {
        const char *address = mt_path_join(arena, f.address, f.inside.items[i].name);
        if (f.inside.items[i].folder)
            add_folder(w, address, arena);
        else
            mt_names_add(&w->files, address, arena);
    }
}

mt_code mt_walk_files(const mt_walk *walk, const char *top, mt_arena *arena, mt_names *out,
                      mt_err *err)
{
    walker w = {.walk = walk};
    add_folder(&w, top, arena);
    while (!arena->failed && w.level_start < w.count) {
        size_t end = w.count;
        mt_code rc = mt_pool_run(walk->pool, end - w.level_start, list_folder, &w, err);
        for (; w.level_start < end; w.level_start++) {
            if (!rc)
                take_entries(&w, w.level_start, arena);
            mt_arena_release(&w.folders[w.level_start].scratch);
        }
        MT_TRY(rc);
    }
    MT_TRY(mt_arena_check(arena, err));
    if (w.files.count)
        qsort((void *)w.files.items, w.files.count, sizeof *w.files.items, mt_compare_strings);
    *out = w.files;
    return MT_OK;
}
