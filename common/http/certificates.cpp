#include "common/http/certificates.h"

#include "common/base/text.h"

namespace minion::http {
namespace {

Result<KeyPair> read_key_pair(const CertificateFiles& files) {
  if (files.certificate.empty() || files.key.empty()) return fail("give both or neither");
  auto certificate = read_pem_file(files.certificate);
  if (!certificate) return fail(certificate.error());
  // A file that holds both may be replaced between two readings.
  auto key = files.key == files.certificate ? certificate : read_pem_file(files.key);
  if (!key) return fail(key.error());
  return KeyPair{std::move(*certificate), std::move(*key)};
}

Failure bad_key_pair(const Error& cause) {
  return fail(cause, "--tls-cert-file and --tls-private-key-file");
}

Failure bad_authorities(const CertificateFiles& files, const Error& cause) {
  if (files.client_ca.empty()) return fail(cause, "the kubeconfig's authority");
  return fail(cause, "--client-ca-file");
}

}  // namespace

Result<std::string> read_pem_file(const std::string& path) {
  auto bytes = read_file(path, mebibytes(1));
  if (!bytes) return bytes;
  auto text = decode_text(*bytes);
  if (!text) return fail(text.error(), "{}", path);
  return text;
}

void add_flags(FlagSet& flags, CertificateFiles& files, std::string_view server) {
  flags.add(
      "client-ca-file", files.client_ca,
      fmt::format("The authorities of the clients of {}, in place of the kubeconfig's.", server));
  flags.add("tls-cert-file", files.certificate,
            fmt::format("The certificate of {}, in place of a self-signed one.", server));
  flags.add("tls-private-key-file", files.key, "The key of --tls-cert-file.");
}

Result<> check_certificate_files(const CertificateFiles& files) {
  if (files.has_key_pair()) {
    const auto context = read_key_pair(files).and_then(make_tls_context);
    if (!context) return bad_key_pair(context.error());
  }
  if (files.client_ca.empty()) return {};
  const auto store = read_pem_file(files.client_ca).and_then(read_authorities);
  if (!store) return bad_authorities(files, store.error());
  return {};
}

Certificates::Certificates(CertificateFiles files, std::vector<std::string> hosts,
                           std::string server)
    : files_(std::move(files)),
      hosts_(std::move(hosts)),
      server_(std::move(server)),
      warning_("reading the certificates of " + server_) {}

void Certificates::refresh(const std::string& cluster_ca) {
  Result<> outcome = refresh_context();
  if (const auto trusted = refresh_authorities(cluster_ca); !trusted) {
    outcome = bad_authorities(files_, trusted.error());
  }
  outcome ? warning_.clear() : warning_.report(server_ + ": " + outcome.error().message);
}

Result<> Certificates::refresh_context() {
  const bool named = files_.has_key_pair();
  if (!named && context_) return {};
  const auto pair = named ? read_key_pair(files_) : make_self_signed(hosts_);
  if (context_ && pair == serving_) return {};
  const auto context = pair.and_then(make_tls_context);
  if (!context) return named ? bad_key_pair(context.error()) : fail(context.error());
  serving_ = *pair;
  shown_ = first_certificate(serving_.certificate_pem).value_or("");
  context_ = *context;
  credentials_.clear();
  if (named) {
    add_certificate(credentials_, "serving-certificate", files_.certificate,
                    serving_.certificate_pem);
  }
  return {};
}

Result<> Certificates::refresh_authorities(const std::string& cluster_ca) {
  const auto pem = files_.client_ca.empty() ? cluster_ca : read_pem_file(files_.client_ca);
  if (!pem) return fail(pem.error());
  if (*pem == authorities_pem_) return {};
  const auto store = read_authorities(*pem);
  if (!store) return fail(store.error());
  authorities_pem_ = *pem;
  authorities_ = *store;
  return {};
}

}  // namespace minion::http
