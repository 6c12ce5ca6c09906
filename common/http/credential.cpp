#include "common/http/credential.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/http/x509.h"

namespace minion::http {
namespace {

constexpr Duration kMonth = 30 * 24h;

std::vector<Validity> validities_by_expiry(const std::string& pem) {
  if (pem.empty()) return {};
  std::vector<Validity> all = validities_of(pem).value_or(std::vector<Validity>());
  std::ranges::sort(all, {}, &Validity::expiry);
  return all;
}

Json claims_of(std::string_view token) {
  std::vector<std::string> parts = split(token, '.');
  if (parts.size() != 3) return {};
  std::string& claims = parts[1];
  std::ranges::replace(claims, '-', '+');
  std::ranges::replace(claims, '_', '/');
  claims.append((4 - claims.size() % 4) % 4, '=');
  return base64_decode(claims).and_then(Json::parse).value_or(Json());
}

}  // namespace

bool Credential::is_near_its_end(WallTime now) const {
  const Duration life = expiry - issued;
  return expiry - now <= (life > 2 * kMonth ? kMonth : life / 6);
}

std::string Credential::describe(WallTime now) const {
  std::string name = kind;
  std::ranges::replace(name, '-', ' ');
  const Duration left = expiry - now;
  const std::string when = left <= 0s   ? ""
                           : left < 48h ? fmt::format(", in {} hours", (left + 30min) / 1h)
                                        : fmt::format(", in {} days", left / 24h);
  return fmt::format("the {} in {} {} at {}{}", printable(name), printable(source),
                     left <= 0s ? "expired" : "expires", format_time(expiry), when);
}

void add_certificate(Credentials& all, std::string kind, std::string source,
                     const std::string& chain_pem) {
  const std::vector<Validity> chain = validities_by_expiry(chain_pem);
  if (chain.empty()) return;
  all.push_back({std::move(kind), std::move(source), chain.front().issued, chain.front().expiry});
}

void add_authority(Credentials& all, std::string kind, std::string source,
                   const std::string& bundle_pem) {
  const std::vector<Validity> bundle = validities_by_expiry(bundle_pem);
  if (bundle.empty()) return;
  all.push_back({std::move(kind), std::move(source), bundle.back().issued, bundle.back().expiry});
}

void add_token(Credentials& all, std::string kind, std::string source, std::string_view token) {
  const Json claims = claims_of(token);
  const std::optional<std::int64_t> expiry = claims["exp"].optional_integer();
  if (!expiry) return;
  all.push_back({std::move(kind), std::move(source), from_unix_time(claims["iat"].integer()),
                 from_unix_time(*expiry)});
}

Credentials credentials_in(const TlsOptions& tls, const std::string& source,
                           const std::string& prefix) {
  Credentials all;
  add_certificate(all, prefix + "client-certificate", source, tls.certificate_pem);
  add_authority(all, prefix + "certificate-authority", source, tls.ca_pem);
  return all;
}

std::vector<std::string> expiry_problems(const Credentials& credentials, WallTime now) {
  std::vector<std::string> problems;
  for (const Credential& credential : credentials) {
    if (!credential.is_near_its_end(now)) continue;
    // A process reads the files for TLS to Mesos only as it starts.
    problems.push_back(credential.describe(now) + (credential.kind.starts_with("mesos-")
                                                       ? "; renew it, and restart"
                                                       : "; renew it"));
  }
  return problems;
}

void add_to(Metrics& metrics, const std::string& prefix, const Credentials& credentials,
            StringMap labels, WallTime now) {
  for (const Credential& credential : credentials) {
    labels["credential"] = credential.kind;
    metrics.add(prefix + "credential_expiry_timestamp_seconds", "When the credential expires.",
                static_cast<double>(WallClock::to_time_t(credential.expiry)), labels);
    metrics.add(prefix + "credential_expiring", "Whether the credential is near its end.",
                credential.is_near_its_end(now) ? 1 : 0, labels);
  }
}

Json encode_credentials(const Credentials& credentials) {
  return Json::array_of(credentials, [](const Credential& credential) {
    return Json::object({{"kind", credential.kind},
                         {"source", credential.source},
                         {"issued", format_time(credential.issued)},
                         {"expiry", format_time(credential.expiry)}});
  });
}

Credentials decode_credentials(JsonView json) {
  return json.map([](JsonView item) {
    // An expiry that is too late to be read is "never".
    return Credential{
        item["kind"].string(), item["source"].string(),
        std::max(parse_time(item["issued"].text()).value_or(WallTime()), WallTime()),
        std::max(parse_time(item["expiry"].text()).value_or(from_unix_time(INT64_MAX)),
                 WallTime())};
  });
}

}  // namespace minion::http
