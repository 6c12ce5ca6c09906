// kubeadm's ClusterConfiguration, which every host of a control plane has in kClusterFile. `init`
// writes that file once, and from then on it is the operator's.
#pragma once

#include "scheduler/init/record.h"
#include "scheduler/options.h"

namespace minion::scheduler::init {

constexpr int kApiServerPort = 6443;

// Each is empty unless it was given.
struct ClusterFlags {
  std::string image_repository;
  std::string service_cidr;
  std::string control_plane_endpoint;
};

struct ClusterFile {
  std::string text;  // Empty if the file exists.
  Json configuration;
  Subnet service_range;
  std::string domain;

  std::string endpoint() const { return configuration["controlPlaneEndpoint"].string(); }
};

// Reads the file, which must agree with the flags, or else makes its text from them.
Result<ClusterFile> choose_cluster_file(const ClusterFlags& flags, const Options& options,
                                        const std::string& kubeadm_version);

// Refuses what a running cluster would not survive.
Result<> check_change(JsonView applied, JsonView wanted);

}  // namespace minion::scheduler::init
