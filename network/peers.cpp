#include "network/peers.h"

#include "common/base/strings.h"
#include "common/contract/names.h"
#include "common/contract/pod_network.h"

namespace minion::network {
namespace {

Peer named_peer(JsonView object) {
  const kube::Meta meta = kube::decode_meta(object);
  return {.meta = {meta.key(), meta.uid}, .created = meta.created};
}

Role role_of_node(JsonView annotations) {
  if (const JsonView network = annotations[contract::kPodNetworkAnnotation]) {
    return role_of(network.text());
  }
  return annotations[contract::kSchedulerAnnotation] ? Role::kIdle : Role::kForeign;
}

void read_conditions(JsonView conditions, Peer& peer) {
  bool ready = false;
  bool set_up = false;
  for (const JsonView condition : conditions.items()) {
    const std::string_view type = condition["type"].text();
    if (type == "Ready") ready = condition["status"].text() == "True";
    if (type != contract::kPodNetworkCondition) continue;
    peer.reports = true;
    set_up = condition["reason"].text() != contract::kNetworkSetupFailed;
  }
  peer.answers = ready && set_up;
}

}  // namespace

Role role_of(std::string_view pod_network) {
  if (pod_network == contract::kOverlayNetwork) return Role::kOverlay;
  if (pod_network == contract::kRoutedNetwork) return Role::kRouted;
  return pod_network == contract::kBridgeNetwork ? Role::kBridge : Role::kGuest;
}

Peer decode_node_peer(JsonView node) {
  const JsonView annotations = node["metadata"]["annotations"];
  Peer peer = named_peer(node);
  peer.role = role_of_node(annotations);
  for (const JsonView address : node["status"]["addresses"].items()) {
    if (peer.ip || address["type"].text() != "InternalIP") continue;
    peer.ip = Ipv4::parse(address["address"].string());
  }
  for (const std::string& text : node["spec"]["podCIDRs"].strings()) {
    if (const auto range = Subnet::parse(text)) {
      peer.pods = range;
    } else {
      peer.has_other_range = true;
    }
  }
  if (const auto allocated = Subnet::parse(annotations[contract::kPodRangeAnnotation].string())) {
    peer.pods = allocated;
  }
  read_conditions(node["status"]["conditions"], peer);
  return peer;
}

std::string gateway_leases_path() {
  return kube::object_path("apis/coordination.k8s.io/v1", "leases", contract::kNetworkNamespace);
}

Peer decode_gateway_peer(JsonView lease) {
  const JsonView metadata = lease["metadata"];
  Peer peer = named_peer(lease);
  peer.role = Role::kGateway;
  peer.ip = Ipv4::parse(metadata["annotations"][kGatewayIpAnnotation].string());
  const std::string_view name = metadata["name"].text();
  if (!name.starts_with(kGatewayLeasePrefix)) return peer;
  const auto number = parse_integer(name.substr(kGatewayLeasePrefix.size()));
  if (number > 0 && number < 255) {
    peer.pods = Subnet{{kGatewayAddresses.first.bits + static_cast<std::uint32_t>(*number)}, 32};
  }
  return peer;
}

Ipv4 own_address_in(const Subnet& range) {
  return {range.first.bits + (range.length == 32 ? 0 : 1)};
}

}  // namespace minion::network
