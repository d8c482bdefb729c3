/* The functions of a collection's schema. */
#pragma once

#include "catalog/records.h"
#include "segment/site.h"

/* Adds the declared functions to the record's bound schema, and checks them. Their keys move to the
 * record's own. */
mt_code mt_functions_declare(const mt_site *site, const mt_schema *declared, mt_arena *arena,
                             mt_collection_record *record, mt_err *err);

bool mt_functions_equal(const mt_collection_record *a, const mt_collection_record *b);

/* Adds a BM25 function over a text field, and its output, to a mirror's schema. */
mt_code mt_functions_add_bm25(const char *input, const char *output, mt_arena *arena,
                              mt_schema *schema, mt_err *err);
