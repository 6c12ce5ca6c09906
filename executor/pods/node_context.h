// What all pods of a node share.
#pragma once

#include "common/base/condition.h"
#include "executor/images/provider_set.h"
#include "executor/instance/instance.h"
#include "executor/network/pod_network.h"
#include "executor/node/api_connection.h"
#include "executor/options.h"
#include "executor/runtime/runtime.h"

namespace minion::executor {

struct NodeContext {
  Loop& loop;
  const Options& options;
  const Instance& instance;
  const MachineInfo& machine;
  Runtime& runtime;
  PodNetwork& network;
  ApiConnection* api;  // Null on a node that has no API server.
  std::string host_ip;
  std::unique_ptr<http::Transport> probe_client;
  bool on_trial = false;  // See contract::Handover.
  // It is on trial with another API server than the old minion had, perhaps of another cluster.
  bool doubts_api_server = false;
  // Ends the pulls that are under way.
  std::unique_ptr<Condition> image_disk_is_filling = std::make_unique<Condition>();
  std::unique_ptr<images::ProviderSet> credential_providers =
      std::make_unique<images::ProviderSet>();

  // Each logs the message, and records it as an event of the pod. `container` may be empty.
  void record_event(const kube::Pod& pod, std::string_view container, std::string_view reason,
                    std::string_view message) const;
  void record_warning(const kube::Pod& pod, std::string_view container, std::string_view reason,
                      std::string_view message) const;
};

}  // namespace minion::executor
