#include "store/path.h"

#include "base/text.h"

const char *mt_path_after_scheme(const char *address)
{
    size_t length =
        strspn(address, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.");
    return length && mt_starts_with(address + length, "://") ? address + length + 3 : NULL;
}

bool mt_path_is_absolute(const char *address)
{
    return *address == '/' || mt_path_after_scheme(address);
}

char *mt_path_join(mt_arena *arena, const char *folder, const char *name)
{
    char *path = mt_arena_format(arena, "%s%s%s", folder, *folder ? "/" : "", name);
    if (!path)
        return NULL;
    const char *after_scheme = mt_path_after_scheme(path);
    char *start = path + (after_scheme ? after_scheme - path : *path == '/');
    char *floor = start; /* What lies before this cannot be climbed out of. */
    char *end = start;
    for (const char *part = start; *part;) {
        size_t length = strcspn(part, "/");
        bool up = length == 2 && mt_starts_with(part, "..");
        const char *next = part + length + (part[length] == '/');
        if (up && end > floor) {
            while (end > floor && *--end != '/')
                continue;
        } else if (length && !(length == 1 && *part == '.') && !(up && start > path)) {
            if (end > start)
                *end++ = '/';
            memmove(end, part, length);
            end += length;
            if (up)
                floor = end;
        }
        part = next;
    }
    *end = '\0';
    return path;
}

const char *mt_path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (length == 0) {
        bool climbs = strcmp(path, "..") == 0 || mt_starts_with(path, "../");
        return climbs || mt_path_is_absolute(path) ? NULL : path;
    }
    if (!mt_starts_with(path, folder))
        return NULL;
    if (folder[length - 1] == '/' || path[length] == '\0')
        return path + length;
    return path[length] == '/' ? path + length + 1 : NULL;
}

const char *mt_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
