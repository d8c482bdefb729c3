#include "source/milvus/relocation.h"

#include "base/text.h"
#include "store/path.h"

static const char *after_component(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool is_cloud_endpoint(const char *host)
{
    static const char *const domains[] = {".amazonaws.com",
                                          ".googleapis.com",
                                          ".aliyuncs.com",
                                          ".myqcloud.com",
                                          ".myhuaweicloud.com",
                                          ".core.windows.net",
                                          ":"};
    for (size_t i = 0; i < MT_COUNT(domains); i++)
        if (memmem(host, strcspn(host, "/"), domains[i], strlen(domains[i])))
            return true;
    return false;
}

/* Drops a URI's scheme, host and bucket. */
static const char *key_of(const char *path)
{
    static const char *const endpoint_first[] = {"minio:", "http:", "https:", "az:", "azure:"};
    const char *host = mt_path_after_scheme(path);
    if (!host || mt_starts_with(path, "file:"))
        return host ? host : path;
    bool has_endpoint = is_cloud_endpoint(host);
    for (size_t i = 0; i < MT_COUNT(endpoint_first); i++)
        has_endpoint |= mt_starts_with(path, endpoint_first[i]);
    return after_component(has_endpoint ? after_component(host) : host);
}

/* Cuts a normalised path before its last "snapshots/<collection>/<kind>/", if it has one. */
static bool cut_at_anchor(char *path, const char *kind)
{
    char *anchor = NULL;
    for (char *part = path; *part; part = (char *)after_component(part))
        if (mt_starts_with(part, "snapshots/") &&
            mt_starts_with(after_component(after_component(part)), kind))
            anchor = part;
    if (anchor)
        anchor[anchor > path + 1 ? -1 : 0] = '\0';
    return anchor != NULL;
}

static mt_code find_root(mt_store *store, const char *address, mt_arena *arena, bool *anchored,
                         const char **out, mt_err *err)
{
    /* A link to the metadata leads to the snapshot. A path that is itself in a snapshot's layout
     * wins, since its files may all be links into some other store. */
    const char *resolved;
    MT_TRY(store->ops->resolve(store, address, arena, &resolved, err));
    char *root = mt_arena_string(arena, strstr(address, "/../") ? resolved : address);
    char *resolved_root = mt_arena_string(arena, resolved);
    if (!root || !resolved_root)
        return mt_out_of_memory(err);
    if (!(*anchored = cut_at_anchor(root, "metadata/"))) {
        root = resolved_root;
        if (!(*anchored = cut_at_anchor(root, "metadata/")))
            root[mt_path_name(root) - root] = '\0';
    }
    return store->ops->resolve(store, root, arena, out, err);
}

mt_code mt_relocation_find(mt_store *store, const char *metadata_address,
                           const char *first_descriptor, mt_arena *arena, mt_relocation *out,
                           mt_err *err)
{
    bool anchored;
    MT_TRY(find_root(store, metadata_address, arena, &anchored, &out->new_root, err));
    char *old_root = mt_path_join(arena, "", first_descriptor ? key_of(first_descriptor) : "");
    if (!old_root)
        return mt_out_of_memory(err);
    /* Without an anchor the metadata lies in the bucket's root, where relative keys start. */
    if (!cut_at_anchor(old_root, "manifests/") || (!anchored && *old_root != '/'))
        *old_root = '\0';
    out->old_root = old_root;
    return MT_OK;
}

mt_code mt_relocate(const mt_relocation *relocation, const char *folder, const char *path,
                    mt_arena *arena, const char **out, mt_err *err)
{
    const char *key =
        mt_path_join(arena, mt_path_is_absolute(path) ? "" : key_of(folder), key_of(path));
    if (!key)
        return mt_out_of_memory(err);
    const char *rest = mt_path_within(key, relocation->old_root);
    if (!rest && *relocation->old_root == '/') /* Early local builds mixed in relative keys. */
        rest = mt_path_within(key, "");
    if (!rest)
        rest = mt_path_within(key, relocation->new_root);
    if (!rest)
        return mt_fail(err, MT_EDENIED, "the path %s lies outside the snapshot's root, %s", key,
                       relocation->new_root);
    *out = mt_path_join(arena, relocation->new_root, rest);
    return mt_arena_check(arena, err);
}
