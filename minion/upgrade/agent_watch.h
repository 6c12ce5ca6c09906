// Notices when the Mesos agent's process ends, by holding an idle connection to it.
#pragma once

#include <optional>

#include "common/base/loop.h"

namespace minion::upgrade {

class AgentWatch {
 public:
  // `endpoint` is "IP:PORT". `on_lost` is called once at most, also if the agent is down already.
  AgentWatch(Loop& loop, std::string_view endpoint, Callback on_lost);

 private:
  Fd socket_;
  std::optional<FdWatch> watch_;
};

}  // namespace minion::upgrade
