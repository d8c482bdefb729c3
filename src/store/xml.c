#include "store/xml.h"

#include <expat.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/text.h"
#include "store/url.h"

enum { MAX_DEPTH = 32 };

typedef struct {
    mt_arena *arena;
    mt_xml *out;
    mt_buffer text;
    const char *open[MAX_DEPTH];
    size_t depth;
    bool in_leaf;
} reader;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    reader *r = context;
    if (++r->depth < MAX_DEPTH)
        r->open[r->depth] = mt_arena_string(r->arena, name);
    r->text.size = 0;
    r->in_leaf = true;
}

static void on_text(void *context, const char *text, int size)
{
    mt_buffer_add(&((reader *)context)->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    reader *r = context;
    mt_xml *out = r->out;
    mt_xml_leaf *items = r->in_leaf && r->depth < MAX_DEPTH
                             ? mt_arena_grow(r->arena, out->items, out->count, sizeof *items)
                             : NULL;
    if (items) {
        items[out->count++] = (mt_xml_leaf){r->open[r->depth - 1], r->open[r->depth],
                                            mt_arena_text(r->arena, mt_buffer_bytes(&r->text))};
        out->items = items;
    }
    r->depth--;
    r->in_leaf = false;
}

bool mt_xml_parse(mt_bytes text, mt_arena *arena, mt_xml *out)
{
    *out = (mt_xml){0};
    reader r = {.arena = arena, .out = out, .open = {""}};
    XML_Parser parser = text.size <= INT_MAX ? XML_ParserCreate(NULL) : NULL;
    if (!parser)
        return false;
    XML_SetUserData(parser, &r);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool parsed =
        XML_Parse(parser, (const char *)text.data, (int)text.size, true) == XML_STATUS_OK &&
        !r.text.failed && !arena->failed;
    XML_ParserFree(parser);
    mt_buffer_free(&r.text);
    out->count = parsed ? out->count : 0;
    out->root = parsed ? r.open[1] : "";
    return parsed;
}

const char *mt_xml_find(mt_xml xml, const char *name)
{
    for (size_t i = 0; i < xml.count; i++)
        if (strcmp(xml.items[i].name, name) == 0)
            return *xml.items[i].text ? xml.items[i].text : NULL;
    return NULL;
}

const char *mt_xml_error_code(mt_bytes text, mt_arena *arena)
{
    mt_xml xml;
    const char *code = mt_xml_parse(text, arena, &xml) ? mt_xml_find(xml, "Code") : NULL;
    return code && strlen(code) < 64 && mt_is_made_of(code, "") ? code : "";
}
