#include "executor/server/certificates.h"

namespace minion::executor::server {
namespace {

constexpr Bytes kLargestPemFile = mebibytes(1);

Result<KeyPair> read_key_pair(const Options& options) {
  if (options.tls_cert_file.empty() || options.tls_private_key_file.empty()) {
    return fail("give both or neither");
  }
  auto certificate = read_file(options.tls_cert_file, kLargestPemFile);
  if (!certificate) return fail(certificate.error());
  auto key = read_file(options.tls_private_key_file, kLargestPemFile);
  if (!key) return fail(key.error());
  return KeyPair{std::move(*certificate), std::move(*key)};
}

bool names_key_pair(const Options& options) {
  return !options.tls_cert_file.empty() || !options.tls_private_key_file.empty();
}

Failure bad_key_pair(const Error& cause) {
  return fail(cause, "--tls-cert-file and --tls-private-key-file");
}

Failure bad_authorities(const Options& options, const Error& cause) {
  if (options.client_ca_file.empty()) return fail(cause, "the kubeconfig's authority");
  return fail(cause, "--client-ca-file");
}

}  // namespace

Result<> check_certificate_flags(const Options& options) {
  if (options.port == 0) return {};
  if (names_key_pair(options)) {
    const auto context = read_key_pair(options).and_then(make_tls_context);
    if (!context) return bad_key_pair(context.error());
  }
  if (options.client_ca_file.empty()) return {};
  const auto store = read_file(options.client_ca_file, kLargestPemFile).and_then(read_authorities);
  if (!store) return bad_authorities(options, store.error());
  return {};
}

Certificates::Certificates(const Options& options, std::string node_name, std::string node_ip)
    : options_(options), node_name_(std::move(node_name)), node_ip_(std::move(node_ip)) {}

void Certificates::refresh(const std::string& cluster_ca) {
  Result<> outcome = refresh_context();
  if (const auto trusted = refresh_authorities(cluster_ca); !trusted) {
    outcome = bad_authorities(options_, trusted.error());
  }
  outcome ? trouble_.clear() : trouble_.report("the node's API: " + outcome.error().message);
}

Result<> Certificates::refresh_context() {
  const bool named = names_key_pair(options_);
  if (!named && context_) return {};
  const auto pair = named ? read_key_pair(options_) : make_self_signed(node_name_, node_ip_);
  if (context_ && pair == serving_) return {};
  const auto context = pair.and_then(make_tls_context);
  if (!context) return named ? bad_key_pair(context.error()) : fail(context.error());
  serving_ = *pair;
  context_ = *context;
  return {};
}

Result<> Certificates::refresh_authorities(const std::string& cluster_ca) {
  const bool named = !options_.client_ca_file.empty();
  const auto pem = named ? read_file(options_.client_ca_file, kLargestPemFile) : cluster_ca;
  if (!pem) return fail(pem.error());
  if (*pem == authorities_pem_) return {};
  const auto store = read_authorities(*pem);
  if (!store) return fail(store.error());
  authorities_pem_ = *pem;
  authorities_ = *store;
  return {};
}

}  // namespace minion::executor::server
