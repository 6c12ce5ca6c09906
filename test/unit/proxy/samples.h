// Services and EndpointSlices as the API server sends them, for the proxy's tests.
#pragma once

#include <string>
#include <vector>

#include "proxy/model.h"

namespace minion::proxy {

inline Address address(const std::string& ip, Port port) {
  return {Ipv4::parse(ip).value(), port};
}

inline Frontend tcp(const std::string& ip, Port port) {
  return {address(ip, port), Protocol::kTcp};
}

inline std::vector<std::string> texts(const Backends& backends) {
  std::vector<std::string> list;
  for (const Address& backend : backends) list.push_back(backend.str());
  return list;
}

// Has a selector and serves 10.96.0.10:80, unless the members in `spec` say otherwise.
inline Model::ServicePointer service(const std::string& spec = "", const std::string& name = "web",
                                     const std::string& status = "{}", int year = 2026) {
  Json whole = Json::parse(R"({"clusterIP": "10.96.0.10", "clusterIPs": ["10.96.0.10"],
      "selector": {"app": "web"}, "ports": [{"name": "http", "port": 80, "protocol": "TCP"}]})")
                   .value();
  const Json changes = Json::parse("{" + spec + "}").value();
  for (const auto& [key, value] : changes.members()) whole.set(key, value);
  const Json metadata =
      Json::object({{"namespace", "shop"},
                    {"name", name},
                    {"uid", name},
                    {"creationTimestamp", fmt::format("{}-01-01T00:00:00Z", year)}});
  return std::make_shared<const Service>(decode_service(Json::object(
      {{"metadata", metadata}, {"spec", whole}, {"status", Json::parse(status).value()}})));
}

struct SliceSample {
  std::string endpoints;  // The items of the array.
  std::string name = "web-1";
  std::string service = "web";
  std::string manager = "k8s.mesosphere.io";
  std::string ports = R"({"name": "http", "port": 31000, "protocol": "TCP"})";
  std::string type = "IPv4";
  bool mixed = false;
  std::string annotations;  // The members of the object.
};

inline Model::SlicePointer slice(const SliceSample& sample) {
  Json labels = Json::object({{"kubernetes.io/service-name", sample.service},
                              {"endpointslice.kubernetes.io/managed-by", sample.manager}});
  if (sample.mixed) labels.set("k8s.mesosphere.io/mixedNetworks", "true");
  const Json annotations = Json::parse("{" + sample.annotations + "}").value();
  return std::make_shared<const Slice>(decode_slice(
      Json::object({{"metadata", Json::object({{"namespace", "shop"},
                                               {"name", sample.name},
                                               {"labels", labels},
                                               {"annotations", annotations}})},
                    {"addressType", sample.type},
                    {"ports", Json::parse("[" + sample.ports + "]").value()},
                    {"endpoints", Json::parse("[" + sample.endpoints + "]").value()}})));
}

// On node-N, whose address is 10.0.0.N.
inline std::string endpoint(int node, const std::string& conditions = "") {
  return fmt::format(
      R"({{"addresses": ["10.0.0.{0}"], "nodeName": "node-{0}", "conditions": {{{1}}}}})", node,
      conditions);
}

inline Host first_node() {
  return {"node-1", Ipv4::parse("10.0.0.1"), true, PortRanges::parse("31000-32000").value()};
}

}  // namespace minion::proxy
