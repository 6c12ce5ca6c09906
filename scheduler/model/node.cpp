#include "scheduler/model/node.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/kube/pod_resources.h"

namespace minion::scheduler {
namespace {

NodeSize decode_node_size(JsonView json) {
  const auto quantity = [&](std::string_view name) {
    return parse_quantity(json[name].text()).value_or(Quantity());
  };
  return {quantity("cpu").cpu(), quantity("memory").bytes(), quantity("ephemeral-storage").bytes()};
}

// A node can edit its own annotations, and must not claim more than it could have been given.
std::optional<Subnet> parse_allocated_range(const std::string& text) {
  constexpr int kSmallestLength = 30;
  const auto range = Subnet::parse(text);
  const bool is_valid = range && range->length >= kNodeRangeLength &&
                        range->length <= kSmallestLength && range->first.is_ordinary() &&
                        range->str() == text;
  return is_valid ? range : std::nullopt;
}

std::optional<Subnet> decode_pod_cidr(JsonView spec) {
  for (const std::string& text : spec["podCIDRs"].strings()) {
    if (const auto range = Subnet::parse(text)) return range;
  }
  return Subnet::parse(spec["podCIDR"].string());
}

kube::Condition decode_node_condition(JsonView json) {
  return {json["type"].string(), json["status"].text() == "True", json["reason"].string(),
          json["message"].string()};
}

}  // namespace

std::string Taint::str() const {
  return fmt::format("{}{}{}:{}", key, value.empty() ? "" : "=", value, effect);
}

bool Node::has_taint(std::string_view key) const {
  return std::any_of(taints.begin(), taints.end(),
                     [&](const Taint& taint) { return taint.key == key; });
}

std::string_view Node::network() const {
  const auto found = meta.annotations.find(contract::kPodNetworkAnnotation);
  return found != meta.annotations.end() ? found->second : contract::kBridgeNetwork;
}

Node decode_node(JsonView object) {
  const JsonView status = object["status"];
  Node node{.meta = kube::decode_meta(object),
            .cordoned = object["spec"]["unschedulable"].boolean(),
            .capacity = decode_node_size(status["capacity"]),
            .allocatable = decode_node_size(status["allocatable"]),
            .extended_capacity = kube::decode_resource_list(status["capacity"]).extended,
            .extended_allocatable = kube::decode_resource_list(status["allocatable"]).extended};
  node.pod_cidr = decode_pod_cidr(object["spec"]);
  node.allocated_range = parse_allocated_range(node.meta.annotation(contract::kPodRangeAnnotation));
  node.has_minion_version =
      status["nodeInfo"]["kubeletVersion"].text().find("+minion") != std::string_view::npos;
  for (const JsonView taint : object["spec"]["taints"].items()) {
    node.taints.push_back({taint["key"].string(), taint["value"].string(), taint["effect"].string(),
                           taint["timeAdded"].string()});
  }
  for (const JsonView address : status["addresses"].items()) {
    if (address["type"].text() == "InternalIP") node.ip = address["address"].string();
  }
  for (const JsonView condition : status["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    if (type == "Ready") node.ready = condition["status"].text() == "True";
    if (type == contract::kPodNetworkCondition) {
      node.network_condition = decode_node_condition(condition);
    }
    if (type == contract::kPolicyCondition)
      node.policy_condition = decode_node_condition(condition);
    if (type == "MemoryPressure" || type == "DiskPressure" || type == "PIDPressure") {
      node.pressures.emplace_back(type);
    }
  }
  for (const char* field :
       {"declaredFeatures", "features", "runtimeHandlers", "images", "config"}) {
    if (status[field]) node.reported_fields.emplace_back(field);
  }
  node.has_mounted_volumes = node.has_minion_version && status["volumesInUse"].size() > 0;
  // What a minion has listed is still mounted, and only the next minion can unmount it.
  if (status["volumesInUse"] && !node.has_minion_version)
    node.reported_fields.emplace_back("volumesInUse");
  return node;
}

std::string count_nodes(std::size_t count, std::string_view example) {
  return count == 1 ? fmt::format("the Node {}", example)
                    : fmt::format("{} Nodes, such as {}", count, example);
}

}  // namespace minion::scheduler
