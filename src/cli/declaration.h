/* The pymilvus code that declares an external collection over a snapshot. */
#pragma once

#include "base/buffer.h"
#include "mtable/info.h"

void mt_declaration_code(const mt_inspection *inspection, mt_buffer *out);
