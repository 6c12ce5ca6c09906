#include "proxy/userspace/local_addresses.h"

#include <ifaddrs.h>

#include <algorithm>

#include "common/net/sockets.h"

namespace minion::proxy {

bool LocalAddresses::contains(Ipv4 ip) {
  if (Clock::now() >= good_until_) read_interfaces();
  return std::ranges::any_of(networks_, [ip](const Network& network) {
    return ((ip.bits ^ network.ip.bits) & network.mask.bits) == 0;
  });
}

void LocalAddresses::read_interfaces() {
  good_until_ = Clock::now() + 5s;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return;
  const auto ip_of = [](const sockaddr* address) {
    return from_sockaddr(*reinterpret_cast<const sockaddr_in*>(address)).ip;
  };
  networks_.clear();
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    networks_.push_back({ip_of(each->ifa_addr),
                         bridges_.contains(each->ifa_name) ? ip_of(each->ifa_netmask) : Ipv4{~0U}});
  }
  freeifaddrs(list);
}

}  // namespace minion::proxy
