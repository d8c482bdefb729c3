/* Takes the rows of a selection to a sink in stored order, on all threads and in bounded memory. */
#pragma once

#include "mtable/audit.h"
#include "query/selection.h"

/* The sink's `prepare` may change the columns. */
mt_code mt_stream_rows(const mt_selection *selection, const mt_field *fields, size_t count,
                       const mt_stream_sink *sink, mt_err *err);
