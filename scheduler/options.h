#pragma once

#include "common/base/flags.h"
#include "common/http/certificates.h"
#include "common/kube/kubeconfig.h"
#include "scheduler/model/settings.h"
#include "scheduler/shell/masters.h"

namespace minion::scheduler {

// How much the scheduler's port shows.
enum class Visibility { kNone, kSummary, kFull };

struct IssuerOptions {
  bool trust_any_executor = false;
  Duration lifetime = 168h;
  std::string api_server;
};

struct Options {
  Settings settings;  // `settings.executor` is worked out from the other options.

  std::string kubeconfig;
  int kube_api_qps = 50;
  int kube_api_burst = 100;

  Masters masters;
  std::string framework_name = "Kubernetes";
  std::string framework_weburi;
  std::string mesos_user = "root";
  Duration failover_timeout = 24h * 365 * 100;

  bool ha = false;
  std::string address;
  int port = 10251;
  std::string advertised_address;
  http::CertificateFiles tls;
  Visibility anonymous = Visibility::kSummary;

  IssuerOptions issuer;

  std::string minion_path;
  std::string minion_kubeconfig;
  std::vector<std::string> minion_args;
  std::string static_pods_config;
  contract::CpuAndMemory executor_size{Millicpu(250), mebibytes(64)};
  std::optional<bool> host_port_endpoints;  // As given. `settings` has the value that applies.
  std::string cluster_dns;
  std::string cluster_domain;
  std::optional<bool> allow_privileged;

  // A flag that the scheduler hands to the minions. A --minion-arg comes last, and so wins.
  std::string minion_flag(std::string_view name, const std::string& own_value = "") const;
  std::string cluster_domain_of_minions() const {
    return minion_flag("cluster-domain", cluster_domain.empty() ? "cluster.local" : cluster_domain);
  }

  std::string url_at(const std::string& authority) const {
    return (tls.has_key_pair() ? "https://" : "http://") + authority;
  }
};

// The parts of add_flags() that the commands need too.
void add_cluster_flags(FlagSet& flags, Options& options);
void add_master_flags(FlagSet& flags, Options& options);

void add_flags(FlagSet& flags, Options& options);
// Adds those that `flags` lacks, and leaves them out of its help.
void add_unlisted_flags(FlagSet& flags, Options& options);

// These make the checks that involve several flags. They also read the files for TLS to Mesos,
// and settle the defaults that depend on other flags.
Result<> check_cluster_options(Options& options);
Result<> check_options(Options& options);

// Nodes are given the API server's address and CA from the scheduler's kubeconfig, so that must
// have a CA and use TLS.
Result<> check_api_for_nodes(const Options& options, const kube::Config& config);

}  // namespace minion::scheduler
