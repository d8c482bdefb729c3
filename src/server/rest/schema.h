/* Schemas, from the body and into the reply. Failures stick in the body. */
#pragma once

#include "server/rest/body.h"

mt_field mt_body_field(mt_body body);
mt_function mt_body_function(mt_body body);

/* It lets the object have externalSource and externalSpec, for the caller to read. */
mt_schema mt_body_schema(mt_body body);

/* As members of an open object. */
void mt_reply_schema(mt_buffer *out, const mt_schema *schema);
