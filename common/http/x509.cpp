#include "common/http/x509.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "common/base/encoding.h"
#include "common/base/random.h"
#include "common/base/strings.h"
#include "common/http/openssl.h"

namespace minion::http {
namespace {

using openssl::owned;
using SigningRequest = std::shared_ptr<X509_REQ>;

constexpr long kSecondsInDay = 24L * 60 * 60;

template <class Write>
std::string written_by(Write write) {
  const auto memory = owned(BIO_new(BIO_s_mem()), BIO_free);
  invariant(memory != nullptr, "there is memory for a PEM");
  write(memory.get());
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string pem_of(X509* certificate) {
  return written_by([&](BIO* out) { PEM_write_bio_X509(out, certificate); });
}

std::string pem_of(X509_REQ* request) {
  return written_by([&](BIO* out) { PEM_write_bio_X509_REQ(out, request); });
}

// With a string type in place of MBSTRING_UTF8, OpenSSL does not cap a common name at 64 bytes.
bool add_entry(X509_NAME* name, int kind, const std::string& text) {
  return X509_NAME_add_entry_by_NID(name, kind, V_ASN1_UTF8STRING,
                                    reinterpret_cast<const unsigned char*>(text.data()),
                                    static_cast<int>(text.size()), -1, 0) == 1;
}

bool is_ip_address(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(host.find(':') == std::string::npos ? AF_INET : AF_INET6, host.c_str(),
                   &parsed) == 1;
}

auto alternative_names(const std::vector<std::string>& hosts) {
  std::vector<std::string> entries;
  for (const std::string& host : hosts) {
    entries.push_back((is_ip_address(host) ? "IP:" : "DNS:") + host);
  }
  return owned(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, join(entries, ",").c_str()),
      X509_EXTENSION_free);
}

Result<SigningRequest> draft_request(EVP_PKEY* key, const CertificateNames& names) {
  SigningRequest request(X509_REQ_new(), X509_REQ_free);
  bool made = request && X509_REQ_set_pubkey(request.get(), key) == 1;
  X509_NAME* const name = made ? X509_REQ_get_subject_name(request.get()) : nullptr;
  for (const std::string& organization : names.subject.organizations) {
    made = made && add_entry(name, NID_organizationName, organization);
  }
  made = made && add_entry(name, NID_commonName, names.subject.common_name);
  if (made && !names.ip.empty()) {
    if (!is_ip_address(names.ip)) return fail("\"{}\" is no IP address", printable(names.ip));
    const auto alternatives = alternative_names({names.ip});
    const auto list = owned(sk_X509_EXTENSION_new_null(),
                            [](STACK_OF(X509_EXTENSION) * all) { sk_X509_EXTENSION_free(all); });
    made = alternatives && list && sk_X509_EXTENSION_push(list.get(), alternatives.get()) > 0 &&
           X509_REQ_add_extensions(request.get(), list.get()) == 1;
  }
  if (!made) return openssl::failure("cannot make a signing request");
  return request;
}

std::string signed_part(X509_REQ* request) {
  unsigned char* bytes = nullptr;
  const int size = i2d_re_X509_REQ_tbs(request, &bytes);
  std::string der = size > 0 ? std::string(bytes, bytes + size) : "";
  OPENSSL_free(bytes);
  return der;
}

bool is_p256(const EVP_PKEY* key) {
  std::array<char, 32> group{};
  return key != nullptr && EVP_PKEY_is_a(key, "EC") == 1 &&
         EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr) == 1 &&
         std::string_view(group.data()) == SN_X9_62_prime256v1;
}

}  // namespace

Result<std::string> make_private_key() {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  if (!key) return openssl::failure("cannot make a key");
  return written_by([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

Result<KeyPair> make_self_signed(const std::vector<std::string>& hosts) {
  const auto key_pem = make_private_key();
  const auto key = key_pem.and_then(openssl::read_key);
  if (!key) return fail(key.error());
  const auto certificate = owned(X509_new(), X509_free);
  const auto names = alternative_names(hosts);
  if (!certificate || !names) return openssl::failure("cannot make a certificate");

  X509* const draft = certificate.get();
  X509_set_version(draft, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(draft), Random::from_entropy().next() | 1);
  X509_gmtime_adj(X509_getm_notBefore(draft), -kSecondsInDay);
  X509_gmtime_adj(X509_getm_notAfter(draft), 3650 * kSecondsInDay);
  add_entry(X509_get_subject_name(draft), NID_commonName, "minion");
  X509_set_issuer_name(draft, X509_get_subject_name(draft));
  X509_set_pubkey(draft, key->get());
  X509_add_ext(draft, names.get(), -1);
  if (X509_sign(draft, key->get(), EVP_sha256()) == 0) {
    return openssl::failure("cannot sign a certificate");
  }
  return KeyPair{pem_of(draft), *key_pem};
}

Result<std::string> make_signing_request(const std::string& key_pem,
                                         const CertificateNames& names) {
  const auto key = openssl::read_key(key_pem);
  if (!key) return fail(key.error());
  const auto request = draft_request(key->get(), names);
  if (!request) return fail(request.error());
  if (X509_REQ_sign(request->get(), key->get(), EVP_sha256()) == 0) {
    return openssl::failure("cannot sign a signing request");
  }
  return pem_of(request->get());
}

// It compares the encoded bytes and not the fields, so that no extra name or extension in the
// request can be overlooked.
Result<std::string> check_signing_request(const std::string& pem, const CertificateNames& names) {
  const auto refuse_password = [](char*, int, int, void*) { return -1; };
  const auto request =
      owned(PEM_read_bio_X509_REQ(openssl::reader_of(pem).get(), nullptr, refuse_password, nullptr),
            X509_REQ_free);
  if (!request) return openssl::failure("it is no signing request");
  EVP_PKEY* const key = X509_REQ_get0_pubkey(request.get());
  if (!is_p256(key)) return openssl::failure("its key is not on the curve P-256");
  const auto expected = draft_request(key, names);
  if (!expected) return fail(expected.error());
  if (signed_part(request.get()) != signed_part(expected->get())) {
    return fail("it asks for something other than {}{}", names.subject.common_name,
                names.ip.empty() ? "" : " at " + names.ip);
  }
  if (X509_REQ_verify(request.get(), key) != 1) return openssl::failure("its signature is wrong");
  return pem_of(request.get());
}

Result<std::vector<Validity>> validities_of(const std::string& pem) {
  const auto chain = openssl::read_certificates(pem);
  if (!chain) return fail(chain.error());
  std::vector<Validity> all;
  for (const auto& certificate : *chain) {
    std::tm issued{};
    std::tm expiry{};
    if (ASN1_TIME_to_tm(X509_get0_notBefore(certificate.get()), &issued) != 1 ||
        ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry) != 1) {
      return openssl::failure("the certificate has no dates");
    }
    all.push_back({from_unix_time(timegm(&issued)), from_unix_time(timegm(&expiry))});
  }
  return all;
}

Result<WallTime> expiry_of(const std::string& certificate_pem) {
  return validities_of(certificate_pem).map([](const auto& chain) { return chain.front().expiry; });
}

Result<std::string> first_certificate(const std::string& pem) {
  return openssl::read_certificates(pem).map(
      [](const auto& chain) { return pem_of(chain.front().get()); });
}

std::string make_nonce() {
  std::array<unsigned char, 32> bytes{};
  invariant(RAND_bytes(bytes.data(), bytes.size()) == 1, "the kernel gives random bytes");
  return sha256_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace minion::http
