/* Sources on local disk. Every access resolves its path again, so a link made later leads nowhere
 * new. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "store/file.h"
#include "store/path.h"

typedef struct {
    mt_store store;
    mt_arena arena;
    const char **allowed;
    size_t allowed_count;
} local_store;

/* Like realpath, but the end of the path need not exist. A refusal is then the same whether or
 * not a file is there, and a folder may be allowed before it is mounted. */
static mt_code resolve_links(const char *address, char out[PATH_MAX], mt_err *err)
{
    char existing[PATH_MAX];
    size_t length = strlen(address);
    if (length >= sizeof existing)
        return mt_fail(err, MT_EPARAM, "%.200s...: the path is too long", address);
    memcpy(existing, address, length + 1);
    while (!realpath(length ? existing : *address == '/' ? "/" : ".", out)) {
        if (length == 0)
            return mt_file_error(address, err);
        while (length && existing[--length] != '/')
            continue;
        existing[length] = '\0';
    }
    const char *rest = address + length + strspn(address + length, "/");
    size_t used = strlen(out);
    if (*rest && snprintf(out + used, PATH_MAX - used, "%s%s", used > 1 ? "/" : "", rest) >=
                     (int)(PATH_MAX - used))
        return mt_fail(err, MT_EPARAM, "%.200s...: the path is too long", address);
    return MT_OK;
}

static mt_code admit(const local_store *local, const char *address, char path[PATH_MAX],
                     mt_err *err)
{
    MT_TRY(resolve_links(address, path, err));
    for (size_t i = 0; i < local->allowed_count; i++)
        if (mt_path_within(path, local->allowed[i]))
            return MT_OK;
    const char *snapshots = strstr(path, "/snapshots/");
    int root_length = (int)(snapshots ? snapshots - path : mt_path_name(path) - 1 - path);
    return mt_fail(err, MT_EDENIED,
                   "%s lies outside the allowed folders; --allow %.*s would permit it", address,
                   root_length ? root_length : 1, path);
}

static mt_code local_stat(mt_store *store, const char *address, mt_range ahead, mt_arena *arena,
                          mt_object *out, mt_err *err)
{
    (void)ahead;
    char path[PATH_MAX];
    MT_TRY(admit((local_store *)store, address, path, err));
    return mt_file_stat(path, address, arena, out, err);
}

static mt_code local_read(mt_store *store, const mt_object *object, const mt_range *ranges,
                          size_t count, void *out, mt_err *err)
{
    char path[PATH_MAX];
    MT_TRY(admit((local_store *)store, object->address, path, err));
    return mt_file_read(path, object, ranges, count, out, err);
}

static mt_code local_resolve(mt_store *store, const char *address, mt_arena *arena,
                             const char **out, mt_err *err)
{
    (void)store;
    char path[PATH_MAX];
    MT_TRY(resolve_links(address, path, err));
    *out = mt_arena_string(arena, path);
    return mt_arena_check(arena, err);
}

static mt_code local_hand_over(mt_store *store, const char *address, mt_arena *arena,
                               const char **url, mt_pairs *settings, mt_err *err)
{
    char path[PATH_MAX];
    MT_TRY(admit((local_store *)store, address, path, err));
    *url = mt_arena_string(arena, path);
    *settings = (mt_pairs){0};
    return mt_arena_check(arena, err);
}

/* A link is listed as a file, so that a walk never goes in circles. */
static mt_code local_list(mt_store *store, const char *folder, mt_arena *arena, mt_listing *out,
                          mt_err *err)
{
    char path[PATH_MAX];
    MT_TRY(admit((local_store *)store, folder, path, err));
    DIR *listing = opendir(path);
    if (!listing)
        return mt_file_error(folder, err);
    mt_code rc = MT_OK;
    while (!rc) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            rc = errno ? mt_file_error(folder, err) : MT_OK;
            break;
        }
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            rc = mt_listing_add(out, folder, mt_text(entry->d_name), S_ISDIR(status.st_mode), arena,
                                err);
        else if (errno != ENOENT) /* To pass over an entry that is there could lose rows. */
            rc = mt_file_error(folder, err);
    }
    closedir(listing);
    return rc;
}

mt_code mt_local_store_allow(mt_store *store, const char *folder, mt_err *err)
{
    local_store *local = (local_store *)store;
    const char **allowed =
        mt_arena_grow(&local->arena, local->allowed, local->allowed_count, sizeof *allowed);
    if (!allowed)
        return mt_out_of_memory(err);
    local->allowed = allowed;
    MT_TRY(local_resolve(store, folder, &local->arena, &allowed[local->allowed_count], err));
    local->allowed_count++;
    return MT_OK;
}

static void local_close(mt_store *store)
{
    mt_arena_release(&((local_store *)store)->arena);
    free(store);
}

mt_code mt_local_store_open(mt_names allowed, mt_store **out, mt_err *err)
{
    static const struct mt_store_ops ops = {.stat = local_stat,
                                            .read_ranges = local_read,
                                            .resolve = local_resolve,
                                            .hand_over = local_hand_over,
                                            .list = local_list,
                                            .close = local_close};
    *out = NULL;
    local_store *local = calloc(1, sizeof *local);
    if (!local)
        return mt_out_of_memory(err);
    local->store.ops = &ops;
    mt_code rc = MT_OK;
    for (size_t i = 0; !rc && i < allowed.count; i++)
        rc = mt_local_store_allow(&local->store, allowed.items[i], err);
    if (rc)
        local_close(&local->store);
    else
        *out = &local->store;
    return rc;
}
