// The executor's share of `minion status`.
#pragma once

#include "executor/pods/roster.h"
#include "executor/tasks/agent_link.h"

namespace minion::executor {

// The parts that an executor has so far. Each pointer may be null.
struct ReportSources {
  const Runtime& runtime;
  const StaticSource& statics;
  const Roster* roster;
  const ApiLink* api;
  const AgentLink* agent;
  std::string node_name;
  std::vector<std::string> other_problems;  // Empty ones are left out.
};

Json executor_report(const ReportSources& sources);

}  // namespace minion::executor
