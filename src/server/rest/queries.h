/* The `data` of a search: vectors in each of Milvus's spellings, or texts. */
#pragma once

#include "mtable/mtable.h"
#include "server/rest/body.h"

/* Sets the vectors, their type and their count, for the field that out->field names. It checks the
 * body, and leaves dimensions and finiteness to the search. */
mt_code mt_body_queries(mt_body list, const mt_schema *schema, mt_nearest *out, mt_err *err);

/* Refuses too many queries from the body's text, since parsing their numbers would take seconds
 * and gigabytes. Text that it cannot follow is left to the parser. */
mt_code mt_body_check_query_count(mt_bytes text, mt_err *err);
