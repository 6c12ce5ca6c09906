#include "common/http/openssl.h"

#include <openssl/err.h>

namespace minion::http::openssl {
namespace {

// Without this OpenSSL would ask the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) {
  return -1;
}

}  // namespace

Failure failure(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? fail("{}: {}", what, reason) : fail("{}", what);
}

std::shared_ptr<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

Result<std::vector<std::shared_ptr<X509>>> read_certificates(const std::string& pem) {
  std::vector<std::shared_ptr<X509>> certificates;
  const auto reader = reader_of(pem);
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr)) {
    certificates.emplace_back(certificate, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return failure("a certificate cannot be read");
  }
  ERR_clear_error();
  if (certificates.empty()) return fail("there is no certificate in PEM form");
  return certificates;
}

Result<std::shared_ptr<EVP_PKEY>> read_key(const std::string& pem) {
  EVP_PKEY* key = PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_password, nullptr);
  if (key == nullptr) return failure("there is no unencrypted private key in PEM form");
  return std::shared_ptr<EVP_PKEY>(key, EVP_PKEY_free);
}

}  // namespace minion::http::openssl
