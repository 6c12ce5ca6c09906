#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/net/pod_bridges.h"
#include "proxy/route.h"

namespace minion::proxy {

// Makes routes work on this host, and keeps trying until they do.
class DataPlane {
 public:
  virtual ~DataPlane() = default;

  // The first call has every route. Until then, what an earlier proxy left is not touched.
  virtual void apply(RouteChanges changes) = 0;

  // A client behind one of these bridges counts as a pod, as one on a pod's own link does.
  virtual void set_pod_bridges(PodBridges bridges) = 0;

  // For a data plane whose rules outlast the proxy. It may come before the first apply().
  virtual void renew_borrowed_ports() {}

  // Whether the first apply() has taken effect.
  virtual bool serving() const = 0;
  // Whether every apply() has, and there has been one.
  virtual bool settled() const { return serving(); }
  // Whether load balancers should send traffic here.
  virtual bool healthy() const { return serving(); }

  virtual std::vector<std::string> problems() const = 0;
};

inline std::vector<std::string> active_problems(
    std::initializer_list<const log::ThrottledWarning*> all) {
  std::vector<std::string> list;
  for (const log::ThrottledWarning* warning : all) {
    if (warning->active()) list.push_back(warning->problem());
  }
  return list;
}

}  // namespace minion::proxy
