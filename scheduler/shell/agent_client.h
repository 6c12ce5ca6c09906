// Asks a Mesos agent about itself. It is never sent the master's login, since anyone who can
// register an agent would then have that.
#pragma once

#include "scheduler/shell/masters.h"

namespace minion::scheduler {

class AgentClient {
 public:
  AgentClient(Loop& loop, const Masters& masters);

  Task<Result<bool>> authenticates_executors(mesos::Agent agent);
  // If the agent demands a login, the error is Refusal::kNotAllowed.
  Task<Result<StringMap>> get_flags(mesos::Agent agent);

 private:
  std::string url_of(const mesos::Agent& agent, std::string_view path) const;

  bool speaks_tls_;
  http::Client http_;
};

}  // namespace minion::scheduler
