#include "audit/findings.h"

#include <stdlib.h>

#include "base/text.h"

/* The file has a place of its own. */
static const char *without_file(mt_arena *arena, const char *message, const char *file)
{
    const char *named = strstr(message, file), *rest = named ? named + strlen(file) : NULL;
    if (!named || !mt_starts_with(rest, ": "))
        return mt_arena_string(arena, message);
    bool inside = named > message && named[-1] == ' ' && (named - message < 2 || named[-2] != ':');
    return mt_arena_format(arena, "%.*s%s", (int)(named - message) - inside, message,
                           inside ? rest : rest + 2);
}

static mt_code add(mt_findings *f, const char *file, const char *message, mt_code code, mt_err *err)
{
    pthread_mutex_lock(&f->lock);
    mt_finding finding = {mt_arena_string(f->arena, file), without_file(f->arena, message, file),
                          code};
    mt_finding *items = mt_arena_grow(f->arena, f->items, f->count, sizeof *items);
    bool added = !f->arena->failed && mt_intern_add(&f->files, mt_text(file)) != SIZE_MAX;
    if (added)
        (f->items = items)[f->count++] = finding;
    pthread_mutex_unlock(&f->lock);
    return added ? MT_OK : mt_out_of_memory(err);
}

mt_code mt_findings_note(mt_findings *findings, const char *file, mt_code outcome, mt_err *err)
{
    bool damage = outcome == MT_ECORRUPT || outcome == MT_ENOFILE || outcome == MT_EPARAM ||
                  outcome == MT_ETOOLARGE || outcome == MT_EDENIED;
    return damage ? add(findings, file, err->message, outcome, err) : outcome;
}

mt_code mt_findings_warn(mt_findings *findings, const char *file, const char *message, mt_err *err)
{
    return add(findings, file, message, MT_OK, err);
}

bool mt_findings_name(mt_findings *findings, const char *file)
{
    pthread_mutex_lock(&findings->lock);
    bool named = mt_intern_find(&findings->files, mt_text(file)) != SIZE_MAX;
    pthread_mutex_unlock(&findings->lock);
    return named;
}

static int compare_findings(const void *a, const void *b)
{
    const mt_finding *x = a, *y = b;
    int order = strcmp(x->file, y->file);
    return order ? order : strcmp(x->message, y->message);
}

void mt_findings_close(mt_findings *findings, mt_verdict *out)
{
    if (findings->count)
        qsort(findings->items, findings->count, sizeof *findings->items, compare_findings);
    out->findings = findings->items;
    for (size_t i = 0; i < findings->count; i++) {
        if (i &&
            compare_findings(&findings->items[i], &findings->items[out->finding_count - 1]) == 0)
            continue;
        findings->items[out->finding_count++] = findings->items[i];
        out->problems += findings->items[i].code != MT_OK;
    }
    mt_intern_free(&findings->files);
}
