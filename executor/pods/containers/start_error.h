// Why a container or a sandbox could not be started.
#pragma once

#include <optional>
#include <string>

#include "common/base/time.h"

namespace minion::executor {

struct StartError {
  std::string reason;  // For the container's status, which stays as it is without one.
  std::string message;
  Duration first_wait = 1s;
  Duration longest_wait = 30s;
  bool may_lack_input =
      false;  // A change to a ConfigMap, a Secret or a mount of the pod's may mend it.
  std::optional<int> port_in_use;  // A host port of the sandbox that something else has.
};

template <class T = void>
using StartResult = tl::expected<T, StartError>;

}  // namespace minion::executor
