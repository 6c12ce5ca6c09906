// Keeps what one pod needs from the API server on this node: its own checkpoint, and current copies
// of its ConfigMaps and Secrets.
#pragma once

#include "executor/node/api_connection.h"

namespace minion::executor {

class PodInputs {
 public:
  // `on_change` is called when one of the ConfigMaps or Secrets has changed. `api` is null on a
  // node that has no API server, where nothing may be held.
  PodInputs(ApiConnection* api, kube::Uid pod, Callback on_change)
      : api_(api), pod_(std::move(pod)), on_change_(std::move(on_change)) {}

  // Call it again whenever the spec may name more objects.
  void hold(const kube::Pod& pod);
  // Removes the checkpoint too, which destroying this does not. No confirm() may be under way.
  void release();
  bool held() const { return config_.has_value(); }

  // Fails if a copy that the node had before this pod came cannot be checked against the server.
  Task<Result<>> confirm();

 private:
  ApiConnection* api_;
  kube::Uid pod_;
  Callback on_change_;
  std::optional<ConfigStore::Hold> config_;
};

}  // namespace minion::executor
