#pragma once

#include "common/base/flags.h"
#include "scheduler/model/settings.h"
#include "scheduler/shell/masters.h"

namespace minion::scheduler {

struct Options {
  Settings settings;  // Its executor is worked out from the rest.

  std::string kubeconfig;
  int kube_api_qps = 50;
  int kube_api_burst = 100;

  Masters masters;
  std::string framework_name = "Kubernetes";
  std::string mesos_user = "root";
  Duration failover_timeout = 24h * 365 * 100;

  bool ha = false;
  std::string address;
  int port = 10251;
  std::string advertised_address;

  std::string minion_path;
  std::string minion_kubeconfig;
  std::vector<std::string> minion_args;
  std::string static_pods_config;
  contract::CpuAndMemory executor_size{Millicpu(250), mebibytes(64)};
  std::string pod_network;
  std::string cluster_dns;
  std::string cluster_domain;
  std::optional<bool> allow_privileged;
};

// The parts of add_flags() that the commands need too.
void add_cluster_flags(FlagSet& flags, Options& options);
void add_master_flags(FlagSet& flags, Options& options);

void add_flags(FlagSet& flags, Options& options);

// What no single flag shows.
Result<> check_cluster_options(const Options& options);
Result<> check_options(const Options& options);

}  // namespace minion::scheduler
