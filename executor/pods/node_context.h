// What all pods of a node share.
#pragma once

#include <set>

#include "executor/node/api_connection.h"
#include "executor/options.h"

namespace minion::network {
class PodNetwork;
}  // namespace minion::network

namespace minion::executor {

struct NodeContext {
  Loop& loop;
  const Options& options;
  Runtime& runtime;
  network::PodNetwork& network;
  ApiConnection* api;  // Null on a node that has no API server.
  std::string host_ip;
  contract::CpuAndMemory capacity;
  Bytes disk;
  // As on a kubelet, a probe checks no certificate.
  std::shared_ptr<http::Client> prober =
      std::make_shared<http::Client>(loop, http::ClientOptions{.tls = {.insecure = true}});
  // Mesos sets nothing aside for an ephemeral container, so it runs in the executor's own memory,
  // which has room for one. This is the pod that has it, for as long as the pointer lives.
  mutable std::weak_ptr<const kube::Uid> debugged_pod;
  std::set<kube::Uid> uncounted_pods;  // The static pods that Mesos knows nothing of.

  // Each tells the log, and whoever describes the pod. `container` may be empty.
  void record_event(const kube::Pod& pod, std::string_view container, std::string_view reason,
                    std::string_view message) const;
  void record_warning(const kube::Pod& pod, std::string_view container, std::string_view reason,
                      std::string_view message) const;
};

}  // namespace minion::executor
