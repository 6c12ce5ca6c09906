// The executor's share of `minion status`.
#pragma once

#include "common/contract/report.h"
#include "executor/mesos/agent_connection.h"
#include "executor/pods/pod_manager.h"

namespace minion::executor {

// The parts that an executor has so far. Each pointer may be null.
struct ReportSources {
  const Runtime& runtime;
  const StaticPodSource& static_source;
  const PodManager* pod_manager;
  const ApiConnection* api;
  const AgentConnection* agent;
  std::string node_name;
  std::vector<std::string> other_problems;  // Empty ones are left out.
};

contract::DaemonReport executor_report(const ReportSources& sources);

}  // namespace minion::executor
