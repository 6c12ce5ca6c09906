#include "network/gateway.h"

#include "common/contract/pod_network.h"

namespace minion::network {
namespace {

constexpr int kMostGateways = 254;
// The Lease is never renewed, since every node would hear of that. It is only looked at.
constexpr Duration kBetweenLeaseChecks = 30s;

}  // namespace

Gateway::Gateway(Loop& loop, kube::Config config, std::string name, Ipv4 ip, Port tunnel_port)
    : client_(loop, std::move(config)),
      name_(std::move(name)),
      self_{.ip = ip, .role = Role::kGateway, .tunnel_port = tunnel_port},
      job_(loop, keep_lease()) {}

Task<> Gateway::keep_lease() {
  for (;;) {
    const Result<std::string> lease = co_await claim_lease();
    if (lease) {
      warning_.clear();
      const std::string key = fmt::format("{}/{}", contract::kNetworkNamespace, *lease);
      if (std::exchange(self_.name, key) != key) mesh_.emplace(client_, self_, [] {});
    } else if (lease.error().is(kube::Reason::kForbidden)) {
      warning_.report(lease.error().message +
                      "; apply Minion's rbac.yaml, and log in as the user minion-gateway");
    } else if (!lease.error().is(kube::Reason::kConflict) &&
               !kube::is_connection_failure(lease.error())) {
      warning_.report(lease.error().message);
    }
    const Duration rest = lease ? kBetweenLeaseChecks : 1s;
    co_await sleep(client_.loop(), rest);
  }
}

// Gives the name of the Lease that this host holds.
Task<Result<std::string>> Gateway::claim_lease() {
  const std::string path = gateway_leases_path();
  const Result<Json> list = co_await client_.get(path);
  if (!list) co_return fail(list.error());
  const std::string credentials = http::encode_credentials(client_.credentials()).dump();
  Json metadata =
      Json().set("annotations", Json::object({{kGatewayIpAnnotation, self_.ip.str()},
                                              {kGatewayCredentialsAnnotation, credentials}}));
  std::set<std::string> taken;
  for (const JsonView lease : (*list)["items"].items()) {
    const std::string name = lease["metadata"]["name"].string();
    taken.insert(name);
    const Peer holder = decode_gateway_peer(lease);
    if (!holder.pods ||
        (lease["spec"]["holderIdentity"].text() != name_ && holder.ip != self_.ip)) {
      continue;
    }
    if (holder.ip == self_.ip &&
        lease["metadata"]["annotations"][kGatewayCredentialsAnnotation].text() == credentials) {
      co_return name;
    }
    const Json patch = Json().set("metadata", metadata);
    const auto patched = co_await client_.patch(path + "/" + name, kube::PatchType::kMerge, patch);
    if (!patched) co_return fail(patched.error());
    co_return name;
  }
  for (int number = 1; number <= kMostGateways; ++number) {
    const std::string name = fmt::format("{}{}", kGatewayLeasePrefix, number);
    if (taken.contains(name)) continue;
    const Json lease = Json::object(
        {{"metadata", metadata.set("name", name)}, {"spec", Json().set("holderIdentity", name_)}});
    const auto created = co_await client_.create(path, lease);
    if (!created) co_return fail(created.error());
    co_return name;
  }
  co_return fail(
      "there are {} gateways already; delete the Leases of those that are gone from the "
      "namespace {}",
      kMostGateways, contract::kNetworkNamespace);
}

}  // namespace minion::network
