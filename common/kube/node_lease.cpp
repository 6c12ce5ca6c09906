#include "common/kube/node_lease.h"

namespace minion::kube {

Task<Result<Json>> renew_node_lease(Client& client, Meta node) {
  constexpr int kLeaseSeconds = 40;
  const auto path_of = [](std::string_view name) {
    return object_path("apis/coordination.k8s.io/v1", "leases", "kube-node-lease", name);
  };
  const Json owner = Json::object(
      {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid.str()}});
  const Json lease = Json::object(
      {{"metadata", Json::object({{"name", node.name}, {"ownerReferences", Json::array({owner})}})},
       {"spec", Json::object({{"holderIdentity", node.name},
                              {"leaseDurationSeconds", kLeaseSeconds},
                              {"renewTime", format_time(client.loop().wall_time(), 6)}})}});
  auto outcome = co_await client.patch(path_of(node.name), PatchType::kMerge, lease);
  if (!outcome && outcome.error().is(Reason::kNotFound)) {
    outcome = co_await client.create(path_of(""), lease);
  }
  co_return outcome;
}

}  // namespace minion::kube
