#include "scheduler/core/endpoints/plan_slices.h"

#include <bit>
#include <set>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/net/ipv4.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr std::size_t kEndpointsPerSlice = 100;  // The most on average. One slice may have more.

struct MappedPort {
  const Service::Port* service_port;
  int container_port;
  int host_port;
};

struct Backend {
  const Pod* pod;
  std::vector<MappedPort> ports;
};

Result<MappedPort> map_port(const Service::Port& wanted, const Pod& pod) {
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (const kube::ContainerPort& port : container.ports) {
      const bool meant = wanted.target_name.empty() ? port.container_port == wanted.target_number
                                                    : port.name == wanted.target_name;
      if (!meant || port.protocol != wanted.protocol) continue;
      const std::int64_t host_port =
          port.host_port != 0
              ? port.host_port
              : parse_integer(pod.meta.annotation(port_annotation(port))).value_or(0);
      if (host_port >= 1 && host_port <= 65535) {
        return MappedPort{&wanted, port.container_port, static_cast<int>(host_port)};
      }
      return fail("port {}/{} has no host port in some of the pods; give it a hostPort",
                  port.container_port, port.protocol);
    }
  }
  if (pod.spec.host_network && wanted.target_name.empty()) {
    return MappedPort{&wanted, wanted.target_number, wanted.target_number};
  }
  return fail(
      "targetPort {}/{} is not among the containers' ports in some of the pods, so it has no host "
      "port; declare it there",
      wanted.target_name.empty() ? std::to_string(wanted.target_number) : wanted.target_name,
      wanted.protocol);
}

Json encode_endpoint(const Service& service, const Pod& pod) {
  const bool serving = pod.status.ready();
  const bool ready = service.publishes_not_ready || (serving && !pod.terminating());
  return Json::object(
      {{"addresses", Json::array({pod.status.host_ip})},
       {"conditions",
        Json::object({{"ready", ready}, {"serving", serving}, {"terminating", pod.terminating()}})},
       {"nodeName", pod.spec.node_name},
       {"targetRef", Json::object({{"kind", "Pod"},
                                   {"namespace", pod.meta.ns},
                                   {"name", pod.meta.name},
                                   {"uid", pod.meta.uid.str()}})}});
}

Json encode_slice_port(const MappedPort& port) {
  Json json = Json::object({{"name", port.service_port->name},
                            {"protocol", port.service_port->protocol},
                            {"port", port.host_port}});
  return json.set_unless_empty("appProtocol", port.service_port->app_protocol);
}

Json encode_slice(const Service& service, const std::string& name,
                  const std::vector<Backend>& backends) {
  StringMap labels = service.meta.labels;
  labels[std::string(contract::kServiceNameLabel)] = service.meta.name;
  labels[std::string(contract::kManagedByLabel)] = contract::kEndpointSliceManager;
  StringMap annotations;
  Json endpoints = Json::array();
  for (const auto& [pod, ports] : backends) {
    endpoints.push(encode_endpoint(service, *pod));
    for (const MappedPort& port : ports) {
      annotations[fmt::format("{}containerPort_{}_{}_{}", contract::kPrefix,
                              port.service_port->protocol, pod->status.host_ip, port.host_port)] =
          std::to_string(port.container_port);
    }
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
  const std::size_t count = std::bit_ceil((backends.size() - 1) / kEndpointsPerSlice + 1);
  std::map<std::size_t, std::vector<Backend>> slices;
  for (Backend& backend : backends) {
    const std::size_t number = std::hash<kube::Uid>()(backend.pod->meta.uid) % count;
    slices[number].push_back(std::move(backend));
  }
  return slices;
}

}  // namespace

Service decode_service(JsonView object) {
  const JsonView spec = object["spec"];
  Service service{.meta = kube::decode_meta(object),
                  .headless = spec["clusterIP"].text() == "None",
                  .publishes_not_ready = spec["publishNotReadyAddresses"].boolean()};
  if (spec["type"].text() != "ExternalName") {
    service.selector = selector_of(spec["selector"].string_map());
  }
  for (const JsonView port : spec["ports"].items()) {
    service.ports.push_back({port["name"].string(), port["protocol"].string("TCP"),
                             port["appProtocol"].string(),
                             static_cast<int>(port["targetPort"].integer(port["port"].integer())),
                             port["targetPort"].string()});
  }
  return service;
}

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
    content.push(
        Json::array({endpoint["addresses"], endpoint["nodeName"], endpoint["targetRef"]["uid"],
                     conditions["ready"], conditions["serving"], conditions["terminating"]}));
  }
  slice.content = sha256_hex(content.dump());
  return slice;
}

SlicePlan plan_slices(const Service& service, const std::vector<const Pod*>& pods) {
  SlicePlan plan;
  if (service.selector.requirements.empty()) return plan;
  if (service.headless) {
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
    // The API server would refuse the whole slice for such an address, and other nodes' pods share
    // that slice.
    if (const auto ip = Ipv4::parse(pod->status.host_ip); !ip || !ip->is_ordinary()) {
      warnings.insert(
          fmt::format("its pods on the host {} are left out; give that node an IPv4 address that "
                      "the others can reach",
                      pod->status.host_ip));
      continue;
    }
    Backend backend{pod};
    std::string key = service.meta.name;
    for (const Service::Port& port : service.ports) {
      if (const auto mapped = map_port(port, *pod)) {
        backend.ports.push_back(*mapped);
        key += fmt::format(" {}={}", port.name, mapped->host_port);
      } else {
        warnings.insert(mapped.error().message);
      }
    }
    if (backend.ports.empty()) continue;
    groups[key].push_back(std::move(backend));
  }
  for (auto& [key, group] : groups) {
    for (const auto& [number, backends] : cut_into_slices(std::move(group))) {
      const std::string hash = sha256_hex(fmt::format("{} {}", key, number)).substr(0, 10);
      const std::string name = fmt::format("{}-{}", service.meta.name, hash);
      plan.slices[name] = encode_slice(service, name, backends);
    }
  }
  plan.warnings.assign(warnings.begin(), warnings.end());
  return plan;
}

}  // namespace minion::scheduler
