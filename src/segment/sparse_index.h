/* A segment's inverted index of a sparse field. It lives among the pins. */
#pragma once

#include "segment/segment.h"

/* Builds it unless it is there or does not fit. row_size is that of the field's values. */
mt_code mt_segment_index_sparse(const mt_segment *segment, const mt_field *field, size_t row_size,
                                mt_progress *progress, mt_err *err);

/* NULL unless it is built; else release it with mt_pinned_release. */
mt_pinned *mt_segment_sparse_index(const mt_segment *segment, const mt_field *field);
