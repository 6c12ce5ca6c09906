#include "executor/pods/config/pod_inputs.h"

namespace minion::executor {

void PodInputs::hold(const kube::Pod& pod) {
  api_->checkpoints.begin(pod_);
  if (!config_) config_.emplace(api_->inputs.config(), pod_, on_change_);
  config_->cover(pod, api_->synced());
}

void PodInputs::release() {
  api_->checkpoints.end(pod_);
  config_.reset();
}

Task<Result<>> PodInputs::confirm() {
  if (!config_) co_return Result<>();
  co_return co_await config_->confirm();
}

}  // namespace minion::executor
