#include "scheduler/shell/credential_watch.h"

#include "common/base/strings.h"
#include "network/peers.h"

namespace minion::scheduler {

std::vector<std::string> GatewayLease::expiry_problems(WallTime now) const {
  std::vector<std::string> problems = http::expiry_problems(credentials, now);
  for (std::string& problem : problems) {
    problem = fmt::format("on the gateway {}, {}, or delete the Lease {} if that host is gone",
                          printable(host), problem, name);
  }
  return problems;
}

Task<Result<std::vector<GatewayLease>>> list_gateways(kube::Client& client) {
  const auto list = co_await client.get(network::gateway_leases_path());
  if (!list) co_return fail(list.error());
  co_return (*list)["items"].map([](JsonView lease) {
    const kube::Meta meta = kube::decode_meta(lease);
    const auto credentials = Json::parse(meta.annotation(network::kGatewayCredentialsAnnotation));
    return GatewayLease{meta.name, lease["spec"]["holderIdentity"].string(),
                        meta.annotation(network::kGatewayIpAnnotation),
                        http::decode_credentials(credentials.value_or(Json()))};
  });
}

CredentialWatch::CredentialWatch(Loop& loop, kube::Config config, const Masters& masters,
                                 const http::Certificates& port, std::function<bool()> is_synced)
    : client_(loop, std::move(config)),
      for_mesos_(masters.tls_credentials()),
      port_(port),
      is_synced_(std::move(is_synced)),
      job_(loop, keep_reading()) {}

// Each call also has the client read its kubeconfig again. A failure is left for others to report:
// the scheduler's clients report the connection, and `doctor` reports missing rights.
Task<> CredentialWatch::keep_reading() {
  for (Duration pause = 1s;;) {
    co_await sleep(client_.loop(), pause);
    pause = is_synced_() ? 1min : 1s;
    if (!is_synced_()) continue;
    auto gateways = co_await list_gateways(client_);
    if (gateways) gateways_ = std::move(*gateways);
  }
}

http::Credentials CredentialWatch::own() const {
  http::Credentials all = client_.credentials();
  all.insert(all.end(), for_mesos_.begin(), for_mesos_.end());
  all.insert(all.end(), port_.credentials().begin(), port_.credentials().end());
  return all;
}

std::vector<std::string> CredentialWatch::problems() const {
  const WallTime now = WallClock::now();
  std::vector<std::string> all = http::expiry_problems(own(), now);
  for (const GatewayLease& gateway : gateways_)
    std::ranges::copy(gateway.expiry_problems(now), std::back_inserter(all));
  return all;
}

void CredentialWatch::add_to(Metrics& metrics) const {
  const WallTime now = WallClock::now();
  http::add_to(metrics, "minion_scheduler_", own(), {{"holder", "scheduler"}}, now);
  for (const GatewayLease& gateway : gateways_)
    http::add_to(metrics, "minion_scheduler_", gateway.credentials, {{"holder", gateway.name}},
                 now);
}

}  // namespace minion::scheduler
