// The image of every pod's sandbox, which Minion makes itself so that it needs no registry.
#pragma once

#include <string>
#include <string_view>

#include "common/base/semaphore.h"
#include "executor/runtime/docker/api/client.h"

namespace minion::executor::docker {

constexpr std::string_view kPausePath = "/pause";

// Its tag follows its content, so minions of different versions can share a Docker.
const std::string& pause_image_name();

class PauseImage {
 public:
  explicit PauseImage(api::Client& docker) : docker_(docker) {}

  // Makes it unless Docker has it.
  Task<Result<>> provide();

 private:
  api::Client& docker_;
  Semaphore one_call_{1};
};

}  // namespace minion::executor::docker
