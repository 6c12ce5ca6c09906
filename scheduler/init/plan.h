// What `init` is to make. Working it out changes nothing, and finds what would stop it half-way.
#pragma once

#include "scheduler/init/cluster_file.h"
#include "scheduler/init/settings_file.h"

namespace minion::scheduler::init {

struct Request {
  Options options;   // The scheduler's.
  FlagValues given;  // Those of its flags that do not come from its settings file.
  ClusterFlags cluster;
  std::string join;
};

struct Plan {
  Options options;  // As the scheduler will have them.
  std::string settings_text;
  Record record;
  ClusterFile cluster;
  StringMap images;
  std::string server;               // The URL at which everyone reaches the API server.
  std::optional<Ipv4> dns_address;  // Nothing if the operator has a name server of their own.
  bool runs_gateway = false;
  bool has_fit_agent = false;
};

// It prints what it finds wrong with the Mesos cluster.
Result<Plan> make_plan(Host& host, Request request);

}  // namespace minion::scheduler::init
