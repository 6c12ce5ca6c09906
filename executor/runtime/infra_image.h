// The image of every pod's infra container, which Minion makes itself so that it needs no registry.
#pragma once

#include <string>
#include <string_view>

#include "common/base/semaphore.h"
#include "common/docker/client.h"

namespace minion::executor {

constexpr std::string_view kPausePath = "/pause";

// Its tag follows its content, so minions of different versions can share a Docker.
const std::string& infra_image_name();

class InfraImage {
 public:
  InfraImage(Loop& loop, docker::Client& docker) : loop_(loop), docker_(docker) {}

  // Makes it unless Docker has it.
  Task<Result<>> provide();

 private:
  Loop& loop_;
  docker::Client& docker_;
  Semaphore one_call_{1};
};

}  // namespace minion::executor
