#include "common/mesos/tls.h"

#include "common/http/certificates.h"

namespace minion::mesos {

Result<http::TlsOptions> read_tls_files(const std::string& ca, const std::string& certificate,
                                        const std::string& key) {
  if (certificate.empty() != key.empty()) return fail("a certificate and its key go together");
  http::TlsOptions tls;
  for (const auto& [path, pem] :
       {std::pair(&ca, &tls.ca_pem), {&certificate, &tls.certificate_pem}, {&key, &tls.key_pem}}) {
    if (path->empty()) continue;
    auto text = http::read_pem_file(*path);
    if (!text) return fail(text.error());
    *pem = std::move(*text);
  }
  if (!ca.empty()) {
    const auto authorities = http::read_authorities(tls.ca_pem);
    if (!authorities) return fail(authorities.error(), "{}", ca);
  }
  if (!key.empty()) {
    const auto pair = http::make_tls_context({tls.certificate_pem, tls.key_pem});
    if (!pair) return fail(pair.error(), "{} and {}", certificate, key);
  }
  return tls;
}

}  // namespace minion::mesos
