#include "server/tls.h"

#include <openssl/err.h>
#include <string.h>

#include "base/error.h"

static int choose_protocol(SSL *tls, const uint8_t **out, uint8_t *size, const uint8_t *offered,
                           unsigned offered_size, void *context)
{
    (void)tls, (void)context;
    static const uint8_t ours[] = "\2h2\10http/1.1";
    return SSL_select_next_proto((uint8_t **)out, size, ours, sizeof ours - 1, offered,
                                 offered_size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static mt_code refuse(const char *option, const char *path, const char *wanted, mt_err *err)
{
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(error))
                                                           : ERR_reason_error_string(error);
    return mt_fail(err, MT_EPARAM, "%s: %s must hold %s: %s", option, path, wanted,
                   reason ? reason : "it does not");
}

mt_code mt_tls_open(const char *certificate, const char *key, SSL_CTX **out, mt_err *err)
{
    SSL_CTX *tls = *out = SSL_CTX_new(TLS_server_method());
    /* HTTP/2 forbids the other ciphers of TLS 1.2, and renegotiation. */
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(tls, "ECDHE+AESGCM:ECDHE+CHACHA20"))
        return mt_fail(err, MT_EINTERNAL, "cannot start OpenSSL");
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_alpn_select_cb(tls, choose_protocol, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* Or OpenSSL would ask the terminal. */
    if (SSL_CTX_use_certificate_chain_file(tls, certificate) != 1)
        return refuse("--tls-cert", certificate, "a certificate in PEM", err);
    if (SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(tls) != 1)
        return refuse("--tls-key", key, "that certificate's key, in PEM and without a passphrase",
                      err);
    return MT_OK;
}
