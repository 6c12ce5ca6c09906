#include "scheduler/model/service.h"

namespace minion::scheduler {
namespace {

Service::Distribution decode_distribution(std::string_view name) {
  if (name == "PreferClose" || name == "PreferSameZone") return Service::Distribution::kSameZone;
  return name == "PreferSameNode" ? Service::Distribution::kSameNode
                                  : Service::Distribution::kAnywhere;
}

}  // namespace

Service decode_service(JsonView object) {
  const JsonView spec = object["spec"];
  Service service{.meta = kube::decode_meta(object),
                  .cluster_ip = Ipv4::parse(spec["clusterIP"].string()),
                  .distribution = decode_distribution(spec["trafficDistribution"].text()),
                  .headless = spec["clusterIP"].text() == "None",
                  .publishes_not_ready = spec["publishNotReadyAddresses"].boolean()};
  if (spec["type"].text() != "ExternalName") {
    service.selector = selector_of(spec["selector"].string_map());
  }
  for (const std::string& address : spec["clusterIPs"].strings()) {
    if (!service.cluster_ip) service.cluster_ip = Ipv4::parse(address);
  }
  const auto add_node_port = [&](JsonView number) {
    if (number.integer() != 0) service.node_ports.push_back(static_cast<int>(number.integer()));
  };
  for (const JsonView port : spec["ports"].items()) {
    service.ports.push_back({port["name"].string(), port["protocol"].string("TCP"),
                             port["appProtocol"].string(),
                             static_cast<int>(port["targetPort"].integer(port["port"].integer())),
                             port["targetPort"].string()});
    add_node_port(port["nodePort"]);
  }
  add_node_port(spec["healthCheckNodePort"]);
  return service;
}

}  // namespace minion::scheduler
