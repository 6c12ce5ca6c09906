// Services and EndpointSlices, cut down to what the proxy uses: every agent holds all of them.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/units.h"
#include "common/kube/meta.h"
#include "proxy/route.h"

namespace minion::proxy {

// Each address is served on each port, so a small Service could ask for a great deal of memory, on
// every agent at once.
constexpr std::size_t kMostPorts = 1000;
constexpr std::size_t kMostExternalFrontends = 1000;
constexpr std::size_t kMostSourceRanges = 1000;
// Each port of each of a load balancer's addresses has a copy of the ranges. This bounds their sum.
constexpr std::size_t kMostSourceRangeCopies = 10000;
constexpr std::size_t kMostRefusals = 20;

// For the large ones among the objects that the proxy holds, whether it serves them or not.
constexpr Bytes kMostOfLargeServices = mebibytes(8);
constexpr Bytes kMostOfLargeSlices = mebibytes(16);
constexpr std::string_view kProxyMemoryExceeded = "ProxyMemoryExceeded";

constexpr std::chrono::seconds kDefaultAffinity = 3h;

// The part of kube::Meta that an Informer needs.
struct Name {
  std::string ns;
  std::string name;
  kube::Uid uid;

  std::string key() const { return ns + "/" + name; }
};

// A part of a Service that is not served. Users see it as a Warning event.
struct Refusal {
  std::string_view reason;  // A literal.
  std::string message;

  bool operator==(const Refusal&) const = default;
};

// Adds nothing if the list already has the refusal, or has kMostRefusals.
void add_refusal(std::vector<Refusal>& refusals, Refusal refusal);

struct ServicePort {
  std::string name;
  Protocol protocol = Protocol::kTcp;
  Port port = 0;
  Port node_port = 0;
};

struct ExternalIp {
  Ipv4 ip;
  bool of_load_balancer = false;
};

struct Service {
  Name meta;
  WallTime created;
  std::optional<Ipv4> cluster_ip;
  std::vector<ExternalIp> external_ips;
  std::optional<SourceRanges> source_ranges;  // The clients of its load balancer, if not all.
  std::vector<ServicePort> ports;
  Port health_check_port = 0;
  bool has_selector = false;
  bool internal_local = false;  // The two traffic policies.
  bool external_local = false;
  std::chrono::seconds affinity = 0s;  // How long a client keeps its backend.
  std::vector<Refusal> refusals;       // What was left out of the above.
};

// A hash of the name of a node, a zone or an address space, to save memory. It is zero for no name.
using NameHash = std::size_t;
NameHash hash_name(std::string_view name);

// The clients that an endpoint is meant for, under its Service's trafficDistribution.
struct Hints {
  std::vector<NameHash> nodes;
  std::vector<NameHash> zones;

  auto operator<=>(const Hints&) const = default;
};

struct Endpoint {
  Ipv4 ip;
  bool ready = false;       // Otherwise it is terminating, and still serves.
  std::uint16_t hints = 0;  // Their place in the slice's list, counted from 1.
  NameHash node = 0;
};

// The pod behind a host port that a slice lists.
struct PodAddress {
  Frontend listed;
  Address own;
  NameHash space = 0;  // The address space in which `own` can be reached.
};

struct Slice {
  Name meta;
  std::string service;      // The key of its Service.
  bool host_ports = false;  // Written by Minion's scheduler.
  bool mixed = false;       // And written because the nodes' networks differ.
  bool ipv4 = false;
  bool is_cut_down = false;
  std::vector<ServicePort> ports;
  std::vector<Endpoint> endpoints;        // Those that can take traffic.
  std::vector<Hints> hints;               // Without repeats, in the order of their first use.
  std::vector<PodAddress> pod_addresses;  // Sorted by `listed`.
  std::vector<std::string> local_pods;    // The ready ones on this node, as the log names them.

  const Hints& hints_of(const Endpoint& endpoint) const;
};

Service decode_service(JsonView object);
Slice decode_slice(JsonView object, std::string_view own_node = "");

// For Informer::bound(): the memory of an object's lists, and a copy with the start of each list.
Bytes held_size(const Service& service);
Bytes held_size(const Slice& slice);
Service cut_down(const Service& service);
Slice cut_down(const Slice& slice);
Refusal cut_down_refusal();

}  // namespace minion::proxy
