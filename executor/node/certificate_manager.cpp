#include "executor/node/certificate_manager.h"

#include "common/base/backoff.h"
#include "common/base/encoding.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/http/certificates.h"
#include "common/kube/kubeconfig.h"

namespace minion::executor {
namespace {

constexpr int kCredentialsVersion = 1;
constexpr Duration kSilenceWorthReporting = 30s;

Json named_entry(std::string_view kind, Json body) {
  return Json::array({Json::object({{"name", "minion"}, {kind, std::move(body)}})});
}

std::string encode_kubeconfig(const contract::CertificateGrant& grant, const std::string& key,
                              WallTime renew_at) {
  Json cluster = Json::object({{"server", grant.server}});
  cluster.set_unless_empty("tls-server-name", grant.server_name)
      .set_unless_empty("certificate-authority-data", base64_encode(grant.authority));
  const Json user =
      Json::object({{"client-certificate-data", base64_encode(grant.client_certificate)},
                    {"client-key-data", base64_encode(key)}});
  const Json ours =
      Json::object({{"version", kCredentialsVersion}, {"renewAt", format_time(renew_at)}});
  return Json::object({{"apiVersion", "v1"},
                       {"kind", "Config"},
                       {"current-context", "minion"},
                       {"contexts", named_entry("context", Json::object({{"cluster", "minion"},
                                                                         {"user", "minion"}}))},
                       {"clusters", named_entry("cluster", cluster)},
                       {"users", named_entry("user", user)},
                       {"extensions", named_entry("extension", ours)}})
      .dump();
}

}  // namespace

CertificateManager::CertificateManager(Loop& loop, std::string directory, std::string node_name,
                                       Handlers handlers)
    : loop_(loop),
      directory_(std::move(directory)),
      node_name_(std::move(node_name)),
      handlers_(std::move(handlers)),
      job_(loop, keep_renewed()) {
  take_stored();
}

void CertificateManager::take_stored() {
  if (!path_exists(kubeconfig_file())) return;
  const auto expiry = http::check_certificate_files({"", serving_file(), serving_file()})
                          .and_then([&] { return kube::load_kubeconfig(kubeconfig_file()); })
                          .and_then([](const kube::Config& config) {
                            return http::expiry_of(config.tls.certificate_pem);
                          });
  if (!expiry) return log::error("the node's credentials in {} are damaged", directory_);
  expiry_ = *expiry;
  const Json stored = read_file(kubeconfig_file()).and_then(Json::parse).value_or(Json());
  for (const JsonView entry : stored["extensions"].items()) {
    renew_at_ = parse_time(entry["extension"]["renewAt"].text()).value_or(WallTime());
  }
}

Task<> CertificateManager::keep_renewed() {
  for (;;) {
    // It waits a minute at a time, since the wall clock may jump.
    while (loop_.wall_time() < renew_at_) {
      const Duration step = std::min<Duration>(renew_at_ - loop_.wall_time(), 1min);
      co_await sleep(loop_, step);
    }
    applying_ = true;
    const TimePoint began = loop_.now();
    for (Backoff backoff(1s, 20s); applying_;) {
      if (loop_.now() >= began + kSilenceWorthReporting && !warning_.active()) {
        warning_.report(
            "the scheduler has not answered the node's request for certificates; check that it "
            "runs, with --issue-node-certificates");
      }
      handlers_.send(encode_application(application_));
      co_await granted_.wait_at_most(loop_, backoff.next(random_));
    }
  }
}

void CertificateManager::receive(std::string_view message) {
  if (!applying_) return;
  const auto taken =
      contract::decode_certificate_reply(message).and_then([this](const auto& verdict) {
        return std::visit([this](const auto& each) { return take(each); }, verdict);
      });
  if (!taken) {
    warning_.report(fmt::format("the node gets no {}certificates: {}", expiry_ ? "new " : "",
                                taken.error().message));
  }
  handlers_.changed();
}

Result<> CertificateManager::take(const contract::Challenge& challenge) {
  if (challenge.nonce == application_.challenge) return {};
  const auto request = [](std::string& key,
                          const http::CertificateNames& names) -> Result<std::string> {
    auto made = key.empty() ? http::make_private_key() : key;
    if (!made) return made;
    key = *made;
    return http::make_signing_request(key, names);
  };
  const auto client = request(client_key_, contract::certificate_names_of_node(node_name_));
  const auto serving =
      request(serving_key_, contract::certificate_names_of_node(node_name_, challenge.ip));
  if (!client || !serving) return fail(client ? serving.error() : client.error());
  const std::string& reference = application_.reference;
  application_ = {challenge.nonce, *client, *serving,
                  reference.empty() ? http::make_nonce() : reference};
  handlers_.send(encode_application(application_));
  return {};
}

Result<> CertificateManager::take(const contract::CertificateGrant& grant) {
  // A grant may be meant for an earlier executor, or be forged: an agent delivers what anybody
  // sends.
  if (application_.reference.empty() || grant.reference != application_.reference) return {};
  if (!http::make_tls_context({grant.client_certificate, client_key_}) ||
      !http::make_tls_context({grant.serving_certificate, serving_key_})) {
    return fail("those that came are not for its keys");
  }
  const auto expiry = http::expiry_of(grant.client_certificate);
  if (!expiry) return fail(expiry.error());
  const WallTime now = loop_.wall_time();
  const Duration life = *expiry - now;
  if (life <= 0s) return fail("they have expired already; check this host's clock");
  // Spread out, so that the agents of a cluster do not all ask at once.
  const WallTime renew_at = now + life / 100 * static_cast<int>(40 + random_.below(20));

  auto stored = make_directories(directory_, 0700);
  if (stored) stored = replace_file(serving_file(), grant.serving_certificate + serving_key_);
  if (stored) {
    stored = replace_file(kubeconfig_file(), encode_kubeconfig(grant, client_key_, renew_at));
  }
  if (!stored) return stored;
  log::info("the node has certificates until {}", format_time(*expiry));
  expiry_ = *expiry;
  renew_at_ = renew_at;
  applying_ = false;
  application_ = {};
  client_key_.clear();
  serving_key_.clear();
  warning_.clear();
  granted_.notify();
  return {};
}

Result<> CertificateManager::take(const contract::Denial& denial) {
  return fail("{}", printable(denial.reason, 1000));
}

}  // namespace minion::executor
