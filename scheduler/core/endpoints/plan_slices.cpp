#include "scheduler/core/endpoints/plan_slices.h"

#include <algorithm>
#include <bit>
#include <set>

#include "common/base/encoding.h"
#include "scheduler/core/endpoints/backend.h"
#include "scheduler/model/find_in.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// These are the most on average, and one slice may have more. The second keeps the annotations,
// which describe each port of each endpoint, within the API server's 256 KiB.
constexpr std::size_t kEndpointsPerSlice = 100;
constexpr std::size_t kEndpointPortsPerSlice = 500;

Json encode_hints(const Service& service, const std::string& node, const std::string& zone) {
  const auto only = [](const std::string& name) {
    return name.empty() ? Json() : Json::array({Json::object({{"name", name}})});
  };
  Json hints = Json::object();
  if (service.distribution == Service::Distribution::kAnywhere) return hints;
  hints.set_unless_empty("forZones", only(zone));
  if (service.distribution == Service::Distribution::kSameNode) {
    hints.set_unless_empty("forNodes", only(node));
  }
  return hints;
}

Json encode_endpoint(const Service& service, const Backend& backend) {
  const Pod& pod = *backend.pod;
  const bool serving = pod.status.ready();
  const bool ready = service.publishes_not_ready || (serving && !pod.terminating());
  return Json::object({{"addresses", Json::array({backend.address()})},
                       {"conditions", Json::object({{"ready", ready},
                                                    {"serving", serving},
                                                    {"terminating", pod.terminating()}})},
                       {"nodeName", pod.spec.node_name},
                       {"targetRef", Json::object({{"kind", "Pod"},
                                                   {"namespace", pod.meta.ns},
                                                   {"name", pod.meta.name},
                                                   {"uid", pod.meta.uid.str()}})}})
      .set_unless_empty("zone", backend.zone)
      .set_unless_empty("hints", encode_hints(service, pod.spec.node_name, backend.zone));
}

void annotate_host_ports(const Backend& backend, StringMap& annotations) {
  const kube::PodStatus& status = backend.pod->status;
  for (const Backend::Port& port : backend.ports) {
    const std::string key =
        fmt::format("{}_{}_{}", port.service_port->protocol, status.host_ip, port.number);
    annotations[fmt::format("{}containerPort_{}", contract::kPrefix, key)] =
        std::to_string(port.container_port);
    if (backend.address_space.empty()) continue;
    annotations[fmt::format("{}{}", contract::kPodAddressAnnotationPrefix, key)] =
        fmt::format("{} {}:{}", backend.address_space, status.pod_ip, port.container_port);
  }
}

Json encode_slice_port(const Backend::Port& port) {
  Json json = Json::object({{"name", port.service_port->name},
                            {"protocol", port.service_port->protocol},
                            {"port", port.number}});
  return json.set_unless_empty("appProtocol", port.service_port->app_protocol);
}

Json encode_slice(const Service& service, const std::string& name,
                  const std::vector<Backend>& backends, bool mixed) {
  StringMap labels = service.meta.labels;
  labels[std::string(contract::kServiceNameLabel)] = service.meta.name;
  labels[std::string(contract::kManagedByLabel)] = contract::kEndpointSliceManager;
  labels.erase(std::string(contract::kMixedNetworksLabel));
  if (mixed) labels.emplace(contract::kMixedNetworksLabel, "true");
  StringMap annotations;
  Json endpoints = Json::array();
  for (const Backend& backend : backends) {
    endpoints.push(encode_endpoint(service, backend));
    if (!backend.at_pod_address) annotate_host_ports(backend, annotations);
  }
  const Json owner = Json::object({{"apiVersion", "v1"},
                                   {"kind", "Service"},
                                   {"name", service.meta.name},
                                   {"uid", service.meta.uid.str()},
                                   {"controller", true}});
  return Json::object({{"apiVersion", "discovery.k8s.io/v1"},
                       {"kind", "EndpointSlice"},
                       {"metadata", Json::object({{"name", name},
                                                  {"namespace", service.meta.ns},
                                                  {"labels", labels},
                                                  {"annotations", annotations},
                                                  {"ownerReferences", Json::array({owner})}})},
                       {"addressType", "IPv4"},
                       {"ports", Json::array_of(backends.front().ports, encode_slice_port)},
                       {"endpoints", endpoints}});
}

// A hash of its UID assigns each pod to a slice, so a pod that comes or goes changes only one.
std::map<std::size_t, std::vector<Backend>> cut_into_slices(std::vector<Backend> backends) {
  const std::size_t per_slice = std::clamp<std::size_t>(
      kEndpointPortsPerSlice / backends.front().ports.size(), 1, kEndpointsPerSlice);
  const std::size_t count = std::bit_ceil((backends.size() - 1) / per_slice + 1);
  std::map<std::size_t, std::vector<Backend>> slices;
  for (Backend& backend : backends) {
    const std::size_t number = std::hash<kube::Uid>()(backend.pod->meta.uid) % count;
    slices[number].push_back(std::move(backend));
  }
  return slices;
}

// A named Docker network may or may not reach other agents.
bool reaches_other_agents(std::string_view network) {
  return contract::is_flat(network) || network == contract::kCniNetwork;
}

std::string describe_double_listing(std::string_view network) {
  return fmt::format(
      "with --host-port-endpoints each of its pods is in two EndpointSlices, at a host port and at "
      "its own address{}; an ingress controller or Prometheus reads both, so point it at the "
      "cluster IP, or give the scheduler {}",
      reaches_other_agents(network) ? "" : ", which other agents may not reach",
      reaches_other_agents(network) ? "--host-port-endpoints=false" : "--pod-network=overlay");
}

}  // namespace

Slice decode_slice(JsonView object) {
  Slice slice{kube::decode_meta(object)};
  // The API server orders an object's members in its own way, so each is picked out by name.
  Json content = Json::array({Json(slice.meta.labels), Json(slice.meta.annotations)});
  for (const JsonView owner : object["metadata"]["ownerReferences"].items()) {
    content.push(owner["uid"]);
  }
  for (const JsonView port : object["ports"].items()) {
    content.push(Json::array({port["name"], port["protocol"], port["port"], port["appProtocol"]}));
  }
  for (const JsonView endpoint : object["endpoints"].items()) {
    const JsonView conditions = endpoint["conditions"];
    if (conditions["ready"].boolean()) slice.has_ready_endpoint = true;
    content.push(Json::array({endpoint["addresses"], endpoint["nodeName"],
                              endpoint["targetRef"]["uid"], conditions["ready"],
                              conditions["serving"], conditions["terminating"], endpoint["zone"],
                              endpoint["hints"]["forZones"], endpoint["hints"]["forNodes"]}));
  }
  slice.content = sha256_hex(content.dump());
  return slice;
}

SlicePlan plan_slices(const Service& service, const std::vector<const Pod*>& pods,
                      const SliceInputs& inputs) {
  SlicePlan plan;
  if (service.selector.requirements.empty()) return plan;
  if (service.headless) {
    if (reaches_other_agents(inputs.mode.network)) return plan;
    plan.warnings.emplace_back(
        "a headless Service resolves to pod addresses, which only pods on the same agent can "
        "reach; give it a cluster IP");
    return plan;
  }

  std::set<std::string> warnings;
  std::map<std::string, std::vector<Backend>> groups;
  for (const Pod* pod : pods) {
    if (pod->finished() || pod->status.host_ip.empty()) continue;
    if (!service.selector.matches(pod->meta.labels)) continue;
    const NodePointer* node = find_in(inputs.nodes, pod->spec.node_name);
    Backend backend =
        backend_of(service, *pod, node != nullptr ? node->get() : nullptr, inputs.mixed, warnings);
    if (backend.ports.empty()) continue;
    if (inputs.mode.host_port_endpoints && !plan.double_listing && !backend.at_pod_address &&
        !pod->spec.host_network) {
      plan.double_listing = describe_double_listing(inputs.mode.network);
    }
    std::string key = service.meta.name;
    for (const Backend::Port& port : backend.ports) {
      key += fmt::format(" {}={}", port.service_port->name, port.number);
    }
    groups[key].push_back(std::move(backend));
  }
  for (auto& [key, group] : groups) {
    for (const auto& [number, backends] : cut_into_slices(std::move(group))) {
      const std::string hash = sha256_hex(fmt::format("{} {}", key, number)).substr(0, 10);
      const std::string name = fmt::format("{}-{}", service.meta.name, hash);
      plan.slices[name] = encode_slice(service, name, backends, inputs.mixed);
    }
  }
  plan.warnings.assign(warnings.begin(), warnings.end());
  return plan;
}

bool affects_slices(const Node* before, const Node* after) {
  if (before == nullptr || after == nullptr) return true;
  const auto what_matters = [](const Node& node) {
    return std::tuple(node.meta.label(kZoneLabel), node.network(), node.pod_range(),
                      is_false(node.network_condition));
  };
  return what_matters(*before) != what_matters(*after);
}

}  // namespace minion::scheduler
