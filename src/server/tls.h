#pragma once

#include <openssl/ssl.h>

#include "mtable/mtable.h"

/* From a certificate chain and its key, in PEM. Free *out with SSL_CTX_free either way. */
mt_code mt_tls_open(const char *certificate, const char *key, SSL_CTX **out, mt_err *err);
