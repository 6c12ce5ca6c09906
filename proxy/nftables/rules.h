// The fixed part of the nftables table, as scripts for nft. Services are data in its maps.
//
// The kernel translates a connection's destination once, and a backend may be a port that Docker
// publishes on this same host, by a translation of its own. So the first packet meets three steps:
//
//   1. Our early chain picks a backend, and only writes it into the packet's header.
//   2. Docker's chain translates the connection, if the header now names one of its ports.
//   3. Otherwise our late chain translates the connection to what the header says.
//
// To Docker, then, the client has dialled the host port itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "common/net/pod_bridges.h"
#include "proxy/address.h"

namespace minion::proxy {

constexpr std::string_view kTableName = "minion";

// An empty chain. A table without it has another layout, and is replaced whole.
constexpr std::string_view kVersionChain = "version_1";

// The bit of the connection mark that is set on each connection to a Service.
constexpr std::uint32_t kServiceMark = 0x1000;

// One of the two sets of maps. While one serves, a proxy that has just started fills the other.
enum class Bank : char { kA = 'a', kB = 'b' };

// Which of a route's two lists of backends is meant.
enum class TrafficSource { kAll, kOutside };

struct MapNames {
  MapNames(Bank bank, TrafficSource source);

  std::string routes;     // frontend : the chain that picks
  std::string addresses;  // frontend . slot : a backend's address
  std::string ports;      // frontend . slot : its port
  std::string members;    // frontend . backend, for Services with affinity
};

// The sets that say whether a frontend is served at all. An earlier release's bank has none.
struct GuardNames {
  explicit GuardNames(Bank bank);

  std::string borrowed;  // frontend, if its port is one of Mesos's
  std::string filtered;  // frontend, if it has source ranges
  std::string sources;   // frontend . the first address of a range . its last
};

// A long list of backends that have one port is stored once for all the frontends that use it. Its
// addresses are a run of slots in this map, and each frontend has its port in slot 0 of `ports`.
std::string shared_addresses_map(Bank bank);  // first_slot(list) + slot : a backend's address
constexpr std::size_t kSlotsOfASharedList = 8192;
constexpr std::size_t first_slot(std::size_t list) {
  return list * kSlotsOfASharedList;
}

// The chain that picks one of so many backends. Services that are alike share it, so there are few.
// A shared list has chains of its own, which keep their names when its length changes. So one
// transaction changes the list for all its frontends.
struct Picker {
  TrafficSource source = TrafficSource::kAll;
  Protocol protocol = Protocol::kTcp;
  std::size_t slots = 0;  // With none, and no shared list, it refuses.
  std::chrono::seconds affinity{0};
  std::size_t list = 0;  // The number of its shared list, or zero.

  std::string name() const;
  auto operator<=>(const Picker&) const = default;
};

std::string_view nft_keyword(Protocol protocol);

// "VERB ip minion REST", as a line.
std::string nft_command(std::string_view verb, std::string_view rest = "");

// The table and the bank's maps, empty. The bank must not be in use.
std::string create_bank(Bank bank);
// It leaves the guards and the shared addresses, which an earlier release's bank does not have.
std::string delete_bank(Bank bank);

std::string fill_pod_bridges(const PodBridges& bridges);

// Lets the borrowed frontends be served for kBorrowedPortsLease from now.
std::string renew_lease();

// The chains that the kernel calls, with their rules.
std::string hook_chains(Bank bank);
// `slots` is the length of the picker's list, shared or not.
std::string picker_rules(const Picker& picker, std::size_t slots, Bank bank);
bool is_picker_name(std::string_view chain);

}  // namespace minion::proxy
