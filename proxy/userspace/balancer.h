// Chooses backends for the userspace mode. It does no I/O.
#pragma once

#include <map>

#include "common/base/time.h"
#include "proxy/route.h"

namespace minion::proxy {

struct Caller {
  Frontend frontend;
  Ipv4 ip;
  bool outside = false;  // Neither this host nor one of its pods.
};

class Balancer {
 public:
  static constexpr std::size_t kMostAttempts = 5;

  // A null route withdraws the frontend.
  void set(const Frontend& frontend, ServiceRoutePointer route);
  const ServiceRoute* find(const Frontend& frontend) const;

  // The backends to try, in order. With none, the caller is refused.
  std::vector<Address> pick(const Caller& caller, TimePoint now);

  // The caller has reached this backend, and keeps it if the Service has affinity.
  void remember(const Caller& caller, const Address& backend, TimePoint now);
  void forget_expired(TimePoint now);

  bool may_use(const Caller& caller, const Address& backend) const;

 private:
  struct Entry {
    ServiceRoutePointer route;
    std::size_t turn = 0;
  };
  struct Sticky {
    Address backend;
    TimePoint until;
  };

  std::map<Frontend, Entry> entries_;
  std::map<std::pair<Frontend, Ipv4>, Sticky> sticky_;
};

}  // namespace minion::proxy
