/* What a BM25 function stores of a text: how often it has each term. */
#pragma once

#include "function/tokens.h"

/* Appends a sparse vector. */
mt_code mt_count_terms(mt_tokens tokens, mt_buffer *scratch, mt_column *out, mt_err *err);
