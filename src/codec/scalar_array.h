/* An Array value as Milvus stores it: one ScalarField protobuf message. */
#pragma once

#include "base/error.h"

/* Appends the message's elements to a column of the element type. */
mt_code mt_scalar_array_decode(mt_bytes message, mt_type element_type, mt_column *elements,
                               mt_err *err);
