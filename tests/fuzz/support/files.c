#include "files.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/file.h"

static char folder[PATH_MAX / 2];

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/mtable-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    return folder;
}

const char *fuzz_write_file(const char *name, mt_bytes content)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    unlink(path); /* Some file systems flush a file that is truncated and written again. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && mt_file_write_at(fd, content, 0) && close(fd) == 0);
    return path;
}

mt_store *fuzz_store_of(mt_bytes content, mt_object *object)
{
    mt_store *store;
    mt_err err;
    *object = (mt_object){"input", "", .size = content.size};
    fuzz_must(mt_memory_store_open(&store, &err), &err);
    fuzz_must(store->ops->put(store, object->address, content, &err), &err);
    return store;
}
