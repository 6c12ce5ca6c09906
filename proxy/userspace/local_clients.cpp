#include "proxy/userspace/local_clients.h"

#include <ifaddrs.h>
#include <net/if.h>

#include "common/contract/pod_network.h"
#include "common/net/sockets.h"

namespace minion::proxy {

bool LocalClients::contains(const Arrival& arrival) {
  if (Clock::now() >= good_until_) refresh();
  if (own_addresses_.contains(arrival.client.ip)) return true;
  const auto [entry, is_new] = leads_to_pods_.try_emplace(arrival.interface);
  if (is_new) entry->second = leads_to_pods(arrival.interface);
  return entry->second;
}

void LocalClients::refresh() {
  good_until_ = Clock::now() + 5s;
  leads_to_pods_.clear();
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return;
  own_addresses_.clear();
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    own_addresses_.insert(from_sockaddr(*reinterpret_cast<const sockaddr_in*>(each->ifa_addr)).ip);
  }
  freeifaddrs(list);
}

bool LocalClients::leads_to_pods(int interface) const {
  std::array<char, IF_NAMESIZE> buffer{};
  if (if_indextoname(static_cast<unsigned>(interface), buffer.data()) == nullptr) return false;
  const std::string_view name = buffer.data();
  return name.starts_with(contract::kPodLinkPrefix) || bridges_.contains(name);
}

}  // namespace minion::proxy
