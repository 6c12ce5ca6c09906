#include "proxy/objects.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.h"
#include "common/contract/names.h"
#include "common/contract/pod_network.h"

namespace minion::proxy {
namespace {

constexpr std::string_view kUnsupported = "UnsupportedField";
constexpr std::string_view kTooManyAddresses = "TooManyAddresses";

// The API server does not check the names in a targetRef.
constexpr std::size_t kLongestName = 253;

// With the heap's overhead for its two lists.
constexpr std::size_t kHintsCost = sizeof(Hints) + 48;

// What is left of an object that is cut down.
constexpr std::size_t kPortsKept = 8;
constexpr std::size_t kAddressesKept = 16;

template <class T>
std::vector<T> first_of(const std::vector<T>& all, std::size_t most) {
  return {all.begin(), all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), most))};
}

std::size_t size_of_ports(const std::vector<ServicePort>& ports) {
  std::size_t size = 0;
  for (const ServicePort& port : ports) size += sizeof port + port.name.size();
  return size;
}

Name decode_name(JsonView metadata) {
  return {metadata["namespace"].string(), metadata["name"].string(),
          kube::Uid(metadata["uid"].string())};
}

Port decode_port_number(JsonView number) {
  const std::int64_t value = number.integer();
  return value > 0 && value <= 65535 ? static_cast<Port>(value) : 0;
}

std::optional<Protocol> parse_protocol(std::string_view text) {
  if (text == "TCP") return Protocol::kTcp;
  if (text == "UDP") return Protocol::kUdp;
  if (text == "SCTP") return Protocol::kSctp;
  return std::nullopt;
}

std::optional<ServicePort> decode_port(JsonView json) {
  const auto protocol = parse_protocol(json["protocol"].string("TCP"));
  const Port number = decode_port_number(json["port"]);
  if (number == 0 || !protocol) return std::nullopt;
  return ServicePort{json["name"].string(), *protocol, number,
                     decode_port_number(json["nodePort"])};
}

std::optional<Ipv4> accept_ip(const std::string& text, std::string_view field, Service& service) {
  const auto ip = Ipv4::parse(text);
  if (ip && ip->is_ordinary()) return ip;
  const char* const why = text.find(':') != std::string::npos
                              ? "Minion has no IPv6; give the Service an IPv4 address"
                              : "it is not an ordinary IPv4 address; choose another";
  add_refusal(service.refusals,
              {kUnsupported, fmt::format("{}: {} is not served: {}", field, text, why)});
  return std::nullopt;
}

void add_external_ip(const std::string& text, bool of_load_balancer, Service& service) {
  const auto ip = accept_ip(
      text, of_load_balancer ? "status.loadBalancer.ingress" : "spec.externalIPs", service);
  if (!ip) return;
  const auto known = std::ranges::find(service.external_ips, *ip, &ExternalIp::ip);
  if (known != service.external_ips.end()) {
    known->of_load_balancer = known->of_load_balancer || of_load_balancer;
    return;
  }
  const std::size_t most = kMostExternalFrontends / std::max<std::size_t>(service.ports.size(), 1);
  if (service.external_ips.size() < most)
    return service.external_ips.push_back({*ip, of_load_balancer});
  add_refusal(
      service.refusals,
      {kTooManyAddresses,
       fmt::format("only the first {} of its external addresses are served; split the Service",
                   most)});
}

void add_load_balancer_ips(JsonView object, Service& service) {
  for (const JsonView ingress : object["status"]["loadBalancer"]["ingress"].items()) {
    // A load balancer whose ipMode is Proxy must get the cluster's own traffic too, so its address
    // is not served here.
    if (ingress["ip"] && ingress["ipMode"].text() != "Proxy") {
      add_external_ip(ingress["ip"].string(), true, service);
    }
  }
}

void add_ports(JsonView spec, Service& service) {
  for (const JsonView json : spec["ports"].items()) {
    if (service.ports.size() == kMostPorts) {
      return add_refusal(
          service.refusals,
          {kTooManyAddresses,
           fmt::format("only its first {} ports are served; split the Service", kMostPorts)});
    }
    if (auto port = decode_port(json)) {
      service.ports.push_back(std::move(*port));
    } else {
      add_refusal(
          service.refusals,
          {kUnsupported, fmt::format("spec.ports: {}/{} is not served; use TCP, UDP or SCTP",
                                     json["port"].integer(), json["protocol"].text())});
    }
  }
}

std::vector<std::string> listed_source_ranges(JsonView object) {
  const JsonView field = object["spec"]["loadBalancerSourceRanges"];
  if (field.size() > 0) return field.strings();
  const JsonView annotations = object["metadata"]["annotations"];
  return split(trim(annotations["service.beta.kubernetes.io/load-balancer-source-ranges"].text()),
               ',');
}

// A range that cannot be used lets nobody in, so that no mistake opens the Service to all.
void add_source_ranges(JsonView object, Service& service) {
  const std::vector<std::string> listed = listed_source_ranges(object);
  const auto addresses = static_cast<std::size_t>(
      std::ranges::count_if(service.external_ips, &ExternalIp::of_load_balancer));
  if (listed.empty() || addresses == 0 || service.ports.empty()) return;
  const std::size_t most =
      std::min(kMostSourceRanges, kMostSourceRangeCopies / (addresses * service.ports.size()));
  std::set<Subnet> ranges;
  for (const std::string& text : listed) {
    const auto range = Subnet::parse(std::string(trim(text)));
    if (range && range->length == 0) return;
    if (range && (ranges.size() < most || ranges.contains(*range))) {
      ranges.insert(*range);
    } else if (range) {
      add_refusal(service.refusals,
                  {kTooManyAddresses,
                   fmt::format("only the first {} of its loadBalancerSourceRanges are let in; "
                               "list fewer and wider ones",
                               most)});
    } else if (text.find(':') == std::string::npos) {
      add_refusal(service.refusals,
                  {kUnsupported, fmt::format("spec.loadBalancerSourceRanges: {} lets nobody in; "
                                             "write a range such as 192.0.2.0/24",
                                             printable(text))});
    }
  }
  service.source_ranges.emplace(ranges.begin(), ranges.end());
}

// Numbers the different hints of one slice's endpoints.
class HintNumbers {
 public:
  explicit HintNumbers(std::vector<Hints>& list) : list_(list) {}

  std::uint16_t add(JsonView json) {
    const auto hash_of = [](JsonView each) { return hash_name(each["name"].text()); };
    const Hints hints{json["forNodes"].map(hash_of), json["forZones"].map(hash_of)};
    if (hints == Hints() || list_.size() == UINT16_MAX) return 0;
    const auto [entry, is_new] = numbers_.try_emplace(hints, list_.size() + 1);
    if (is_new) list_.push_back(hints);
    return entry->second;
  }

 private:
  std::vector<Hints>& list_;
  std::map<Hints, std::uint16_t> numbers_;
};

// The API server does not check annotations, as it does the addresses of endpoints.
std::optional<Address> parse_ordinary_address(const std::string& ip_text,
                                              std::string_view port_text) {
  const auto ip = Ipv4::parse(ip_text);
  const std::int64_t port = parse_integer(port_text).value_or(0);
  if (!ip || !ip->is_ordinary() || port < 1 || port > UINT16_MAX) return std::nullopt;
  return Address{*ip, static_cast<Port>(port)};
}

// `listed` is "TCP_10.0.0.7_31000", and `value` is "flat 10.244.1.5:8080".
std::optional<PodAddress> parse_pod_address(std::string_view listed, std::string_view value) {
  const std::vector<std::string> key = split(listed, '_');
  const std::size_t gap = value.rfind(' ');
  if (key.size() != 3 || gap == std::string_view::npos) return std::nullopt;
  const std::vector<std::string> own = split(value.substr(gap + 1), ':');
  if (own.size() != 2) return std::nullopt;
  const auto protocol = parse_protocol(key[0]);
  const auto host = parse_ordinary_address(key[1], key[2]);
  const auto pod = parse_ordinary_address(own[0], own[1]);
  if (!protocol || !host || !pod) return std::nullopt;
  return PodAddress{{*host, *protocol}, *pod, hash_name(value.substr(0, gap))};
}

std::vector<PodAddress> decode_pod_addresses(JsonView annotations) {
  constexpr std::string_view kPrefix = contract::kPodAddressAnnotationPrefix;
  std::vector<PodAddress> all;
  for (const auto& [key, value] : annotations.members()) {
    if (!key.starts_with(kPrefix)) continue;
    const auto address = parse_pod_address(key.substr(kPrefix.size()), value.text());
    if (address) all.push_back(*address);
  }
  std::ranges::sort(all, {}, &PodAddress::listed);
  all.shrink_to_fit();
  return all;
}

}  // namespace

void add_refusal(std::vector<Refusal>& refusals, Refusal refusal) {
  if (refusals.size() < kMostRefusals && std::ranges::count(refusals, refusal) == 0) {
    refusals.push_back(std::move(refusal));
  }
}

Service decode_service(JsonView object) {
  const JsonView spec = object["spec"];
  Service service{
      .meta = decode_name(object["metadata"]),
      .created = parse_time(object["metadata"]["creationTimestamp"].text()).value_or(WallTime()),
      .has_selector = spec["selector"].size() > 0,
      .internal_local = spec["internalTrafficPolicy"].text() == "Local",
      .external_local = spec["externalTrafficPolicy"].text() == "Local"};
  // Headless and ExternalName Services exist only in DNS.
  if (spec["clusterIP"].text().empty() || spec["clusterIP"].text() == "None") return service;

  for (const std::string& text : spec["clusterIPs"].strings()) {
    if (const auto ip = accept_ip(text, "spec.clusterIPs", service)) service.cluster_ip = ip;
  }
  if (!service.cluster_ip) return service;
  add_ports(spec, service);
  for (const std::string& text : spec["externalIPs"].strings()) {
    add_external_ip(text, false, service);
  }
  if (spec["type"].text() == "LoadBalancer") {
    add_load_balancer_ips(object, service);
    add_source_ranges(object, service);
    if (service.external_local) {
      service.health_check_port = decode_port_number(spec["healthCheckNodePort"]);
    }
  }
  if (spec["sessionAffinity"].text() == "ClientIP") {
    service.affinity =
        std::chrono::seconds(spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].integer(
            kDefaultAffinity.count()));
  }
  return service;
}

Slice decode_slice(JsonView object, std::string_view own_node) {
  const JsonView labels = object["metadata"]["labels"];
  Slice slice{
      .meta = decode_name(object["metadata"]),
      .host_ports = labels[contract::kManagedByLabel].text() == contract::kEndpointSliceManager,
      .mixed = labels[contract::kMixedNetworksLabel].text() == "true",
      .ipv4 = object["addressType"].text() == "IPv4"};
  slice.service = fmt::format("{}/{}", slice.meta.ns, labels[contract::kServiceNameLabel].text());
  for (const JsonView json : object["ports"].items()) {
    if (auto port = decode_port(json)) slice.ports.push_back(std::move(*port));
  }
  if (slice.host_ports) {
    slice.pod_addresses = decode_pod_addresses(object["metadata"]["annotations"]);
  }
  HintNumbers hints(slice.hints);
  for (const JsonView json : object["endpoints"].items()) {
    const JsonView conditions = json["conditions"];
    const bool ready = conditions["ready"].boolean(true);
    const bool draining =
        conditions["terminating"].boolean() && conditions["serving"].boolean(true);
    // The API gives no meaning to an endpoint's further addresses.
    const std::vector<std::string> addresses = json["addresses"].strings();
    const auto ip = addresses.empty() ? std::nullopt : Ipv4::parse(addresses.front());
    if (ip && (ready || draining)) {
      slice.endpoints.push_back(
          {*ip, ready, hints.add(json["hints"]), hash_name(json["nodeName"].text())});
    }
    const JsonView pod = json["targetRef"];
    if (ready && pod["uid"] && !own_node.empty() && json["nodeName"].text() == own_node) {
      slice.local_pods.push_back(fmt::format("{}/{} ({})", slice.meta.ns,
                                             pod["name"].text().substr(0, kLongestName),
                                             pod["uid"].text().substr(0, kLongestName)));
    }
  }
  slice.endpoints.shrink_to_fit();
  slice.hints.shrink_to_fit();
  return slice;
}

const Hints& Slice::hints_of(const Endpoint& endpoint) const {
  static const Hints kNone;
  return endpoint.hints != 0 ? hints[endpoint.hints - 1U] : kNone;
}

NameHash hash_name(std::string_view name) {
  return name.empty() ? 0 : std::hash<std::string_view>()(name);
}

Bytes held_size(const Service& service) {
  std::size_t size =
      size_of_ports(service.ports) + service.external_ips.size() * sizeof(ExternalIp);
  if (service.source_ranges) size += service.source_ranges->size() * sizeof(Subnet);
  for (const Refusal& refusal : service.refusals) size += sizeof refusal + refusal.message.size();
  return Bytes(static_cast<std::int64_t>(size));
}

Bytes held_size(const Slice& slice) {
  std::size_t size = size_of_ports(slice.ports) + slice.endpoints.size() * sizeof(Endpoint) +
                     slice.pod_addresses.size() * sizeof(PodAddress);
  for (const Hints& hints : slice.hints) {
    size += kHintsCost + (hints.nodes.size() + hints.zones.size()) * sizeof(NameHash);
  }
  for (const std::string& pod : slice.local_pods) size += sizeof(std::string) + pod.size();
  return Bytes(static_cast<std::int64_t>(size));
}

Service cut_down(const Service& service) {
  Service rest = service;
  rest.ports = first_of(service.ports, kPortsKept);
  rest.external_ips = first_of(service.external_ips, kAddressesKept);
  if (service.source_ranges) rest.source_ranges = first_of(*service.source_ranges, kAddressesKept);
  rest.refusals = std::vector{cut_down_refusal()};
  return rest;
}

Slice cut_down(const Slice& slice) {
  Slice rest = slice;
  rest.is_cut_down = true;
  rest.ports = first_of(slice.ports, kPortsKept);
  rest.endpoints = first_of(slice.endpoints, kAddressesKept);
  rest.hints = first_of(slice.hints, kAddressesKept);
  rest.pod_addresses = std::vector<PodAddress>();
  rest.local_pods = std::vector<std::string>();
  return rest;
}

Refusal cut_down_refusal() {
  return {kProxyMemoryExceeded,
          fmt::format("only the first {} ports and {} addresses are used of the Service, or of one "
                      "of its EndpointSlices, since the proxy cannot hold all of its namespace's; "
                      "make them fewer or smaller",
                      kPortsKept, kAddressesKept)};
}

}  // namespace minion::proxy
