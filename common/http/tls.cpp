#include "common/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/http/openssl.h"

namespace minion::http {
namespace {

constexpr long kLongestClientChain = 16L * 1024;

std::vector<std::string> name_entries(const X509_NAME* name, int kind) {
  std::vector<std::string> entries;
  for (int at = -1; (at = X509_NAME_get_index_by_NID(name, kind, at)) >= 0;) {
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at)));
    if (size > 0) entries.emplace_back(text, text + size);
    OPENSSL_free(text);
  }
  return entries;
}

}  // namespace

Result<TlsContext> make_tls_context(const KeyPair& serving) {
  const auto chain = openssl::read_certificates(serving.certificate_pem);
  if (!chain) return fail(chain.error());
  const auto key = openssl::read_key(serving.key_pem);
  if (!key) return fail(key.error());

  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const tls = context.get();
  bool usable = tls != nullptr && SSL_CTX_use_certificate(tls, chain->front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(tls, key->get()) == 1 && SSL_CTX_check_private_key(tls) == 1;
  for (std::size_t i = 1; usable && i < chain->size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(tls, (*chain)[i].get()) == 1;
  }
  if (!usable) return openssl::failure("the certificate and the key cannot be used together");

  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(tls, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // A client could otherwise choose a finite field, and hold the loop for long with each handshake.
  SSL_CTX_set1_groups_list(tls, "X25519:P-256:P-384");
  SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(tls, 0);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  // With automatic retries, a stream of messages that carry no data would keep SSL_read() from
  // returning.
  SSL_CTX_clear_mode(tls, SSL_MODE_AUTO_RETRY);
  SSL_CTX_set_max_cert_list(tls, kLongestClientChain);
  // The handshake accepts any certificate, though it still proves that the client has the key.
  // certified_user() checks the certificate later, so that a refusal in HTTP can give its reason.
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      tls, [](X509_STORE_CTX* /*chain*/, void* /*user*/) { return 1; }, nullptr);
  return context;
}

Result<Authorities> read_authorities(const std::string& pem) {
  const auto certificates = openssl::read_certificates(pem);
  if (!certificates) return fail(certificates.error());
  Authorities store(X509_STORE_new(), X509_STORE_free);
  for (const auto& certificate : *certificates) {
    if (!store || X509_STORE_add_cert(store.get(), certificate.get()) != 1) {
      return openssl::failure("a certificate cannot be trusted");
    }
  }
  // As in Kubernetes, an authority need not be a root.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  return store;
}

TlsSocket::TlsSocket(Loop& loop, Fd socket, const TlsContext& context)
    : Socket(loop, std::move(socket)), ssl_(SSL_new(context.get())) {}

TlsSocket::~TlsSocket() {
  SSL_free(ssl_);
}

Task<Result<>> TlsSocket::handshake() {
  if (ssl_ == nullptr || SSL_set_fd(ssl_, fd()) != 1)
    co_return openssl::failure("cannot begin TLS");
  for (;;) {
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl_, SSL_accept(ssl_));
    if (outcome == SSL_ERROR_NONE) co_return Result<>();
    if (outcome == SSL_ERROR_WANT_READ) {
      co_await readable();
    } else if (outcome == SSL_ERROR_WANT_WRITE) {
      co_await writable();
    } else {
      co_return openssl::failure("the TLS handshake failed");
    }
  }
}

// Each read has room for a whole record, so OpenSSL never holds bytes that the socket does not
// show.
Task<Result<std::string>> TlsSocket::read() {
  static_assert(kLargestRead >= SSL3_RT_MAX_PLAIN_LENGTH);
  for (;;) {
    co_await readable();
    std::string bytes(kLargestRead, '\0');
    std::size_t count = 0;
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl_, SSL_read_ex(ssl_, bytes.data(), bytes.size(), &count));
    if (outcome == SSL_ERROR_NONE || outcome == SSL_ERROR_ZERO_RETURN) {
      bytes.resize(count);
      co_return bytes;
    }
    if (outcome != SSL_ERROR_WANT_READ) co_return openssl::failure("cannot receive");
  }
}

Task<Result<>> TlsSocket::write(std::string bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    std::size_t count = 0;
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl_, SSL_write_ex(ssl_, rest.data(), rest.size(), &count));
    if (outcome == SSL_ERROR_NONE) {
      rest.remove_prefix(count);
    } else if (outcome == SSL_ERROR_WANT_WRITE) {
      co_await writable();
    } else {
      co_return openssl::failure("cannot send");
    }
  }
  co_return Result<>();
}

void TlsSocket::finish_writing() {
  SSL_shutdown(ssl_);
  ERR_clear_error();
  Socket::finish_writing();
}

Result<Subject> TlsSocket::certified_user(const Authorities& authorities) const {
  X509* const certificate = SSL_get0_peer_certificate(ssl_);
  if (certificate == nullptr) return fail("give a client certificate or a bearer token");
  if (!authorities) {
    return fail("no authority for client certificates is known here; see --client-ca-file");
  }
  const auto check = openssl::owned(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  if (!check || X509_STORE_CTX_init(check.get(), authorities.get(), certificate,
                                    SSL_get_peer_cert_chain(ssl_)) != 1) {
    return openssl::failure("the client certificate cannot be checked");
  }
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT);
  const bool trusted = X509_verify_cert(check.get()) == 1;
  ERR_clear_error();
  if (!trusted) {
    return fail("the client certificate is not accepted: {}; see --client-ca-file",
                X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const auto names = name_entries(subject, NID_commonName);
  if (names.empty()) return fail("the client certificate has no common name");
  return Subject{names.back(), name_entries(subject, NID_organizationName)};
}

}  // namespace minion::http
