// A Mesos agent's machine, on which the real executor runs against fakes. The executor's files are
// real, and lie in one directory.
#pragma once

#include "common/contract/daemon.h"
#include "executor/dependencies.h"
#include "executor/options.h"
#include "test/fakes/agent.h"
#include "test/fakes/api_server.h"
#include "test/fakes/container_engine.h"
#include "test/fakes/gauges.h"

namespace minion::fakes {

class Machine {
 public:
  static constexpr Duration kShutdownGrace = 45s;

  // Makes the directories of one Mesos container. The references must outlive it.
  Machine(const std::string& directory, ContainerEngine& engine, ApiServer& api, AgentApi& agent);

  const executor::Instance& instance() const { return instance_; }
  executor::Dependencies dependencies(Loop& loop) const;

  // Destroying what it returns is like killing the process: the next one finds the files.
  std::unique_ptr<Daemon> start_executor(Loop& loop, Daemon::OnExit on_exit) const;

  executor::Options options;
  std::optional<contract::Handover> handover;
  std::map<std::string, HttpServer*> servers;  // By the start of their URLs.
  std::shared_ptr<Gauges> gauges = std::make_shared<Gauges>();

 private:
  executor::Instance instance_;
  ContainerEngine& engine_;
};

}  // namespace minion::fakes
