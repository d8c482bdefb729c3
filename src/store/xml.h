/* The replies of object stores, which are XML without attributes that matter. */
#pragma once

#include "base/arena.h"

typedef struct {
    const char *parent, *name, *text;
} mt_xml_leaf;

/* The elements that hold only text, in order. */
typedef struct {
    mt_xml_leaf *items;
    size_t count;
    const char *root; /* The name of the outermost element. */
} mt_xml;

/* False for what is not XML, and when memory runs out. */
bool mt_xml_parse(mt_bytes text, mt_arena *arena, mt_xml *out);

/* The text of the first leaf with that name; NULL if there is none, or it is empty. */
const char *mt_xml_find(mt_xml xml, const char *name);

/* An error reply's <Code>, or "" if it has none that is a plain word. The rest of such a reply is
 * never shown, since it may quote keys and signed headers. */
const char *mt_xml_error_code(mt_bytes text, mt_arena *arena);
