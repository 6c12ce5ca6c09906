#include "executor/server/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/base/random.h"

namespace minion::executor::server {
namespace {

constexpr long kLongestClientChain = 16L * 1024;
constexpr long kSecondsInDay = 24L * 60 * 60;

template <class T, class Free>
std::unique_ptr<T, Free> owned(T* object, Free free) {
  return {object, free};
}

// OpenSSL's errors queue up for the whole thread, where libcurl would take them for its own.
Failure openssl_failure(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? fail("{}: {}", what, reason) : fail("{}", what);
}

auto reader_of(const std::string& text) {
  return owned(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
}

// Without this OpenSSL would ask the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) {
  return -1;
}

Result<std::vector<std::shared_ptr<X509>>> read_certificates(const std::string& pem) {
  std::vector<std::shared_ptr<X509>> certificates;
  const auto reader = reader_of(pem);
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr)) {
    certificates.emplace_back(certificate, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return openssl_failure("a certificate cannot be read");
  }
  ERR_clear_error();
  if (certificates.empty()) return fail("there is no certificate in PEM form");
  return certificates;
}

std::string take_written(BIO* memory) {
  std::string text(BIO_ctrl_pending(memory), '\0');
  BIO_read(memory, text.data(), static_cast<int>(text.size()));
  return text;
}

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

Result<KeyPair> make_self_signed(const std::string& name, const std::string& ip) {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto certificate = owned(X509_new(), X509_free);
  const auto memory = owned(BIO_new(BIO_s_mem()), BIO_free);
  const std::string hosts = fmt::format("DNS:{},IP:{}", name, ip);
  const auto names =
      owned(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, hosts.c_str()),
            X509_EXTENSION_free);
  if (!key || !certificate || !memory || !names)
    return openssl_failure("cannot make a certificate");

  X509* const draft = certificate.get();
  X509_set_version(draft, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(draft), Random::from_entropy().next() | 1);
  X509_gmtime_adj(X509_getm_notBefore(draft), -kSecondsInDay);
  X509_gmtime_adj(X509_getm_notAfter(draft), 3650 * kSecondsInDay);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(draft), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("minion"), -1, -1, 0);
  X509_set_issuer_name(draft, X509_get_subject_name(draft));
  X509_set_pubkey(draft, key.get());
  X509_add_ext(draft, names.get(), -1);
  if (X509_sign(draft, key.get(), EVP_sha256()) == 0) {
    return openssl_failure("cannot sign a certificate");
  }
  KeyPair pair;
  PEM_write_bio_X509(memory.get(), draft);
  pair.certificate_pem = take_written(memory.get());
  PEM_write_bio_PrivateKey(memory.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  pair.key_pem = take_written(memory.get());
  return pair;
}

Result<TlsContext> make_tls_context(const KeyPair& serving) {
  const auto chain = read_certificates(serving.certificate_pem);
  if (!chain) return fail(chain.error());
  const auto key = owned(
      PEM_read_bio_PrivateKey(reader_of(serving.key_pem).get(), nullptr, no_password, nullptr),
      EVP_PKEY_free);
  if (!key) return openssl_failure("there is no unencrypted private key in PEM form");

  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const tls = context.get();
  bool usable = tls != nullptr && SSL_CTX_use_certificate(tls, chain->front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(tls, key.get()) == 1 && SSL_CTX_check_private_key(tls) == 1;
  for (std::size_t i = 1; usable && i < chain->size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(tls, (*chain)[i].get()) == 1;
  }
  if (!usable) return openssl_failure("the certificate and the key cannot be used together");

  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(tls, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // A client could otherwise choose a finite field, and hold the loop for long with each handshake.
  SSL_CTX_set1_groups_list(tls, "X25519:P-256:P-384");
  SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(tls, 0);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  // With this, a stream of messages that carry no data would keep SSL_read() from returning.
  SSL_CTX_clear_mode(tls, SSL_MODE_AUTO_RETRY);
  SSL_CTX_set_max_cert_list(tls, kLongestClientChain);
  // The handshake still proves that the client has the key. A refusal in HTTP can give its reason.
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      tls, [](X509_STORE_CTX* /*chain*/, void* /*user*/) { return 1; }, nullptr);
  return context;
}

Result<Authorities> read_authorities(const std::string& pem) {
  const auto certificates = read_certificates(pem);
  if (!certificates) return fail(certificates.error());
  Authorities store(X509_STORE_new(), X509_STORE_free);
  for (const auto& certificate : *certificates) {
    if (!store || X509_STORE_add_cert(store.get(), certificate.get()) != 1) {
      return openssl_failure("a certificate cannot be trusted");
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
  if (ssl_ == nullptr || SSL_set_fd(ssl_, fd()) != 1) co_return openssl_failure("cannot begin TLS");
  for (;;) {
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl_, SSL_accept(ssl_));
    if (outcome == SSL_ERROR_NONE) co_return Result<>();
    if (outcome == SSL_ERROR_WANT_READ) {
      co_await readable();
    } else if (outcome == SSL_ERROR_WANT_WRITE) {
      co_await writable();
    } else {
      co_return openssl_failure("the TLS handshake failed");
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
    if (outcome != SSL_ERROR_WANT_READ) co_return openssl_failure("cannot receive");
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
      co_return openssl_failure("cannot send");
    }
  }
  co_return Result<>();
}

void TlsSocket::finish_writing() {
  SSL_shutdown(ssl_);
  ERR_clear_error();
  Socket::finish_writing();
}

bool TlsSocket::has_client_certificate() const {
  return SSL_get0_peer_certificate(ssl_) != nullptr;
}

Result<Subject> TlsSocket::certified_user(const Authorities& authorities) const {
  X509* const certificate = SSL_get0_peer_certificate(ssl_);
  const auto check = owned(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  if (!check || X509_STORE_CTX_init(check.get(), authorities.get(), certificate,
                                    SSL_get_peer_cert_chain(ssl_)) != 1) {
    return openssl_failure("it cannot be checked");
  }
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT);
  const bool trusted = X509_verify_cert(check.get()) == 1;
  ERR_clear_error();
  if (!trusted) {
    return fail("{}", X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const auto names = name_entries(subject, NID_commonName);
  if (names.empty()) return fail("it has no common name");
  return Subject{names.back(), name_entries(subject, NID_organizationName)};
}

}  // namespace minion::executor::server
